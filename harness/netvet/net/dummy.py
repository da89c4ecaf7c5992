"""A dummy device: a qdisc with no driver behind it to speak of."""

import time
from typing import Self

from netvet.net.link import LOCAL_IP, Count, Link, bring_up
from netvet.vm.shell import Shell


class Dummy(Link):
    """The device `sink0`. Exists within its `with` block."""

    def __init__(self, shell: Shell) -> None:
        super().__init__(shell, "sink0")

    def __enter__(self) -> Self:
        self.shell.run("ip", "link", "add", self.name, "type", "dummy")
        bring_up(self.shell, self.name, LOCAL_IP)
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self.shell.watch.leaving()
        if not error:
            self.shell.run("ip", "link", "delete", self.name)

    def received(self) -> Count:
        """The packets that the device has taken from its qdisc."""
        return Count(self.statistic("tx_packets"), time.monotonic_ns())
