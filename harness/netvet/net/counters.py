"""The stack's and the drivers' own counters."""

import re

from netvet.vm.errors import MeasurementError
from netvet.vm.shell import Shell


def snmp(shell: Shell, group: str, name: str) -> int:
    """A counter such as Udp NoPorts or TcpExt TCPOFOQueue, in the shell's namespace."""
    file = "/proc/net/netstat" if group.endswith("Ext") else "/proc/net/snmp"
    rows = [line.split() for line in shell.read(file).splitlines() if line.startswith(f"{group}:")]
    if len(rows) != 2 or name not in rows[0]:
        raise MeasurementError(f"{file} has no counter {group} {name}")
    return int(rows[1][rows[0].index(name)])


def tx_kicks(shell: Shell, device: str) -> int:
    """How often virtio_net has notified its host of packets to send."""
    text = shell.run("ethtool", "-S", device).stdout
    # Since 6.10 there is a total; before, one line for each queue.
    found = re.findall(r"^\s*tx_kicks: (\d+)", text, re.MULTILINE) or re.findall(
        r"^\s*tx_queue_\d+_kicks: (\d+)", text, re.MULTILINE
    )
    if not found:
        raise MeasurementError(f"ethtool -S {device} shows no TX kicks", trace=text)
    return sum(map(int, found))
