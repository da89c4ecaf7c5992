"""Errors that end a command with one message. The command line catches them, once."""

from typing import Self


class NetvetError(Exception):
    """The message says what failed, the cause, and what to do next."""

    exit_code = 3
    advice = ""
    """What to do next, where that depends on the command. The message ends with it."""

    def advising(self, advice: str) -> Self:
        self.advice = advice
        return self

    @property
    def cause(self) -> str:
        """The message without the advice."""
        return super().__str__()

    def __str__(self) -> str:
        return self.cause + self.advice


class InputError(NetvetError):
    """Bad input or usage: the user can mend it."""

    exit_code = 2


class MachineError(NetvetError):
    """The machine, the network or a tool failed, so nothing is known about the series."""

    exit_code = 3
