"""Errors that end a command with one message. The command line catches them, once."""


class NetvetError(Exception):
    """The message says what failed, the cause, and what to do next."""

    exit_code = 3


class InputError(NetvetError):
    """Bad input or usage: the user can mend it."""

    exit_code = 2


class MachineError(NetvetError):
    """The machine, the network or a tool failed, so nothing is known about the series."""

    exit_code = 3
