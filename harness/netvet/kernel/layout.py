"""Where the fields lie that explain a stall. The kernels carry no types, so the compiler says."""

import re
from pathlib import Path

from netvet.host.process import attempt
from netvet.kernel.conditionals import arguments_for
from netvet.kernel.sandbox import confined_to

_SOURCE = b"""\
#include <linux/netdevice.h>
#include <net/sch_generic.h>

#define SAY(name, value) asm(".ascii \\"->" name " %c0\\"" : : "i"(value))
#define VALUE(name) SAY(#name, name)
#define FIELD(type, field) SAY(#type "." #field, offsetof(struct type, field))
#define STATE(bit) SAY(#bit, __QUEUE_STATE_##bit)

void say(void)
{
	FIELD(net, list); FIELD(net, dev_base_head);
	FIELD(net_device, dev_list); FIELD(net_device, name); FIELD(net_device, flags);
	FIELD(net_device, _tx); FIELD(net_device, real_num_tx_queues);
	SAY("netdev_queue", sizeof(struct netdev_queue));
	FIELD(netdev_queue, state); FIELD(netdev_queue, qdisc);
	STATE(DRV_XOFF); STATE(STACK_XOFF); STATE(FROZEN);
#ifdef CONFIG_BQL
	FIELD(netdev_queue, dql.num_queued); FIELD(netdev_queue, dql.num_completed);
	FIELD(netdev_queue, dql.limit);
#endif
	FIELD(Qdisc, ops); FIELD(Qdisc_ops, id); FIELD(Qdisc, cpu_qstats);
	FIELD(Qdisc, q.qlen); FIELD(Qdisc, qstats.backlog);
	FIELD(gnet_stats_queue, qlen); FIELD(gnet_stats_queue, backlog);
	FIELD(task_struct, tasks); FIELD(task_struct, __state); FIELD(task_struct, comm);
	VALUE(TASK_IDLE); VALUE(TASK_UNINTERRUPTIBLE);
}
"""


def measure_layout(objects: Path, *, sandboxed: bool, compiler: str = "gcc") -> dict[str, int]:
    """Empty for a kernel that lacks one of the fields."""
    if not (flags := arguments_for(objects, "net/sched/sch_generic.c")):
        return {}
    argv = [
        *(confined_to(objects) if sandboxed else []),
        compiler,
        *flags[:-1],
        "-w",
        "-S",
        "-o",
        "-",
    ]
    done = attempt([*argv, "-x", "c", "-"], cwd=objects, stdin=_SOURCE)
    found = re.findall(r'"->(\S+) (\d+)"', "" if done.returncode else done.stdout.decode())
    return {name: int(value) for name, value in found}
