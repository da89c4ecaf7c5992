import socket
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from netvet.vm.errors import KernelFault
from netvet.vm.guest import Guest, Machine, Wiring

TIMEOUT = "left0: NETDEV WATCHDOG: CPU: 0: transmit queue 2 timed out 6000 ms"


class SlowConsole(Guest):
    """What its kernel logs reaches the console only when a later line pushes it out."""

    def printk(self, *lines):
        self.backlog += lines

    def write(self, path, text):
        lines, self.backlog = [*self.backlog, text], []
        self.serial.sendall("".join(f"[    7.000001] {line}\r\n" for line in lines).encode())

    def read(self, path):
        return "0"


@pytest.fixture
def guest(tmp_path):
    (console, serial), (port, agent) = socket.socketpair(), socket.socketpair()
    machine = Machine(SimpleNamespace(has=lambda _: False, vmlinux=tmp_path / "none"), "tcg", 1)
    wiring = Wiring(console, port, lambda: None, ExitStack())
    with serial, agent, SlowConsole(machine, wiring, tmp_path) as guest:
        guest.serial, guest.backlog = serial, []
        yield guest


def test_a_declared_message_is_collected_even_if_it_arrives_late(guest):
    with guest.provokes("left0: NETDEV") as seen:
        guest.printk(TIMEOUT, TIMEOUT)
    assert seen == [TIMEOUT, TIMEOUT]
    guest.verify()


def test_another_fault_behind_it_is_still_one(guest):
    with pytest.raises(KernelFault, match="right0"), guest.provokes("left0: NETDEV"):
        guest.printk(TIMEOUT, TIMEOUT.replace("left", "right"))


def test_it_is_a_fault_before_the_block(guest):
    guest.printk(TIMEOUT)
    with pytest.raises(KernelFault, match="left0"), guest.provokes("left0: NETDEV"):
        pass


def test_it_is_a_fault_after_the_block_but_hides_no_error_within(guest):
    with pytest.raises(LookupError), guest.provokes("left0: NETDEV"):
        guest.printk(TIMEOUT)
        raise LookupError
    guest.verify()
    guest.printk(TIMEOUT)
    with pytest.raises(KernelFault, match="left0"):
        guest.verify()
