"""The ways in which a scenario ends early. The plugin turns each into a trial's outcome."""


class GuestError(Exception):
    def __init__(self, message: str, *, signature: str = "", trace: str = "") -> None:
        super().__init__(message)
        self.signature = signature
        self.trace = trace


class KernelFault(GuestError):
    """A splat, a taint flag, or a guest that reset."""


class Stall(GuestError):
    """Traffic, a command or the whole guest stopped making progress."""


class MeasurementError(GuestError):
    """Nothing was measured, which is not the same as measuring zero."""


class CommandFailed(MeasurementError):
    """A command in the guest ended with a status other than 0."""


class ConditionMissed(GuestError):
    """The scenario did not get the kernel into the state that it is there to test."""
