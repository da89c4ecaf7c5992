"""What explains a stall: each transmit queue, and the blocked tasks, from the kernel's memory."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from netvet.host.process import run
from netvet.model.kernel import Kernel

_SYMBOLS = ("net_namespace_list", "init_task", "__per_cpu_offset")
_STOPPED = {"DRV_XOFF": "stopped by the driver", "STACK_XOFF": "stopped by BQL", "FROZEN": "frozen"}
#: Of a list or an array, which may be damaged or change while it is read.
_MOST = 300


def describe(kernel: Kernel, cpus: int, read: Callable[[int, int], bytes]) -> str:
    if not kernel.layout:
        return "The queues' state is unknown, as this kernel's structures could not be measured."
    memory, lines = _Memory(kernel, cpus, read), []
    try:
        for line in memory.queues():
            lines.append(line)
        lines.append(f"Blocked tasks: {', '.join(memory.blocked()) or 'none'}")
    except OSError as error:
        lines.append(f"The kernel's memory could not be read: {error}")
    return "\n".join(lines)


class _Memory:
    def __init__(self, kernel: Kernel, cpus: int, read: Callable[[int, int], bytes]) -> None:
        self._at, self._cpus, self._read = kernel.layout, cpus, read
        listed = re.findall(rf"(?m)^(\w+) . ({'|'.join(_SYMBOLS)})$", run(["nm", kernel.vmlinux]))
        self._symbols = {name: int(address, 16) for address, name in listed}

    def _number(self, address: int, field: str = "", size: int = 8) -> int:
        data = self._read((address + self._at.get(field, 0)) % (1 << 64), size)
        return int.from_bytes(data, "little", signed=size < 8)

    def _text(self, address: int, field: str) -> str:
        return (
            self._read(address + self._at[field], 16).partition(b"\0")[0].decode(errors="replace")
        )

    def _members(self, head: int, link: str) -> Iterator[int]:
        def walk(node: int) -> Iterator[int]:
            while (node := self._number(node)) != head:
                yield node - self._at[link]

        return islice(walk(head), _MOST)

    def queues(self) -> Iterator[str]:
        for net in self._members(self._symbols["net_namespace_list"], "net.list"):
            for device in self._members(net + self._at["net.dev_base_head"], "net_device.dev_list"):
                name = self._text(device, "net_device.name")
                if name == "lo" or not self._number(device, "net_device.flags", 4) & 1:
                    continue
                first = self._number(device, "net_device._tx")
                for n in range(
                    min(self._number(device, "net_device.real_num_tx_queues", 4), _MOST)
                ):
                    yield f"{name} queue {n}: {self._queue(first + n * self._at['netdev_queue'])}"

    def _queue(self, queue: int) -> str:
        state = self._number(queue, "netdev_queue.state")
        bits = [words for bit, words in _STOPPED.items() if state >> self._at[bit] & 1]
        parts = [" and ".join(bits) or "running"]
        qdisc = self._number(queue, "netdev_queue.qdisc")
        if (kind := self._text(self._number(qdisc, "Qdisc.ops"), "Qdisc_ops.id")) != "noqueue":
            parts.append("{} holds {} packets, {} bytes".format(kind, *self._backlog(qdisc)))
        if "netdev_queue.dql.limit" in self._at:
            queued, completed, limit = (
                self._number(queue, f"netdev_queue.dql.{field}", 4)
                for field in ("num_queued", "num_completed", "limit")
            )
            parts += [f"BQL has {queued - completed} in flight, limit {limit}"] * bool(queued)
        return "; ".join(parts)

    def _backlog(self, qdisc: int) -> tuple[int, int]:
        if not (per_cpu := self._number(qdisc, "Qdisc.cpu_qstats")):
            return self._number(qdisc, "Qdisc.q.qlen", 4), self._number(
                qdisc, "Qdisc.qstats.backlog", 4
            )
        offsets = self._symbols["__per_cpu_offset"]
        own = [per_cpu + self._number(offsets + 8 * cpu) for cpu in range(self._cpus)]
        packets, size = (
            sum(self._number(stats, f"gnet_stats_queue.{field}", 4) for stats in own)
            for field in ("qlen", "backlog")
        )
        return packets, size

    def blocked(self) -> Iterator[str]:
        head = self._symbols["init_task"] + self._at["task_struct.tasks"]
        for task in self._members(head, "task_struct.tasks"):
            state = self._number(task, "task_struct.__state", 4)
            if state & self._at["TASK_IDLE"] == self._at["TASK_UNINTERRUPTIBLE"]:
                yield self._text(task, "task_struct.comm")
