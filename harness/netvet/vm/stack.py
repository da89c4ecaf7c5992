"""The stack in a kernel's report, and the function in it that is to blame."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from netvet.vm.decode import FRAME, places

END = re.compile(r"</TASK>|---\[ end |\[ cut here \]|Allocated by task")
#: lockdep's line for a lock that is being taken, or that is in the way.
LOCK = re.compile(r"^(?:[0-9a-f]{8,} )?\((.+?)(?:#\d+)?(?:/\d+)?\)\{.*, at: ")
_CALL_TRACE = re.compile(r"Call [Tt]race:")
_REGISTER = re.compile(r"RIP: |pc : ")


def _functions(names: str) -> re.Pattern[str]:
    """Each may have underscores in front."""
    return re.compile(f"_*(?:{'|'.join(names.split())})")


_REPORTING = _functions(
    r"""dump_(back|stack).* show_(stack|regs|trace).* v?panic warn warn_(slowpath|printk).* WARN_.*
    report_bug handle_bug die.* (asm_)?exc_.* print_.* (k?asan|ubsan|kmemleak|kfence)_.*
    check_(noncircular|prev.*|region.*|memory_region.*|irq_usage|deadlock|preemption_disabled)
    validate_chain valid_state mark_(lock.*|usage|held_locks) lockdep_.* might_.* schedule_bug
    schedule_debug stack_chk_fail fortify_.* spin_(bug|dump) debug_.* stack_trace_.* skb_panic
    skb_(over|under)_panic netdev_rx_csum_fault skb_warn_bad_offload"""
)
#: They fail for what their caller did. In a decoded stack, a function's file tells that too.
_SHARED = _functions(
    r"""(asm_)?sysvec_.* (raw_|do_raw_|queued_|native_queued_|pv_)?(spin|read|write)_(un|try)?lock.*
    lock_(acquire|release|is_held).* (rt_)?mutex_.* (down|up)(_read.*|_write.*|_common)? rwsem_.*
    rtnl_(net_)?(un)?lock.* (lock|release)_sock.* local_bh_.* preempt_.* trace_hardirqs_.*
    (io_)?schedule(_timeout.*|_preempt.*|_hrtimeout.*)? context_switch switch_to cond_resched
    (do_)?wait_for_(common|completion).* msleep.* usleep_range.* (const_)?[un]?delay(_.*)?
    synchronize_.* wait_rcu_gp rcu_(barrier|read_.*|is_watching) call_rcu.* kthread_stop
    (flush|cancel|queue|drain|destroy)_(delayed_)?work.* (mod|add|del)_timer.* timer_(delete|shut).*
    hrtimer_(cancel|start).* refcount_.* ref_tracker_.* kref_.* kobject_.* list_(add|del).* rb_.*
    mem(cpy|move|set|cmp|chr).* str(n?len|n?cmp|[nsl]?cpy).* k[v]?(mem|str)dup.* csum_partial.*
    copy_(from|to)_(user|iter).* rep_(movs|stos).* check_(object_size|heap_object) usercopy_abort
    (do_)?(k|kv|v)[mzc]alloc.* krealloc.* (kv?|v)free.* kmem_cache_.* slab_.* (alloc|free)_pages.*
    (pcpu|page_frag)_alloc.* alloc_frozen_pages.* (put|get)_page folio_put dql_.* sk_free sock_wfree
    p?skb_.* (napi_|netdev_)?(alloc|build)_skb.* (dev_|napi_)?(kfree|consume)_skb.*
    sk_skb_reason_drop sock_alloc_send_pskb napi_(disable|enable).* netif_napi_(add|del).*"""
)
_SHARED_FILE = re.compile(r"(include|arch|lib|mm|kernel(?!/bpf))/")
#: What lies beyond was merely interrupted.
_INTERRUPT = _functions(
    r"handle_softirqs do_softirq (asm_)?(sysvec_.*|common_interrupt) el[01]_interrupt"
)
_DETECTOR = _functions(r"watchdog_timer_fn rcu_sched_clock_irq")
#: They hand a piece of work to the code that owns it.
_DISPATCHER = _functions(
    r"""napi_poll net_rx_action handle_softirqs do_softirq call_timer_fn run_hrtimer
    hrtimer_run_queues tasklet_action.* rcu_do_batch process_(one_work|scheduled_works)
    worker_thread kthread smpboot_thread_fn ret_from_fork.* vhost_(run_work_list|task_fn)
    netdev_start_xmit xmit_one dev_hard_start_xmit pktgen_xmit dequeue_skb qdisc_run
    dev_qdisc_enqueue dev_open dev_close_many rtnetlink_rcv_msg genl_family_rcv_msg.* fput
    sock_(send|recv)msg.* vfs_.* new_sync_.* do_iter_.* (x64|arm64|se|do)_sys_.* do_syscall_64
    invoke_syscall do_one_initcall"""
)


class Frame(NamedTuple):
    function: str
    file: str = ""

    @property
    def shared(self) -> bool:
        return bool(_SHARED.fullmatch(self.function) or _SHARED_FILE.match(self.file))


def frames(lines: Sequence[str]) -> list[Frame]:
    """Of the report that starts with the first line: innermost first, inlined ones too."""
    report = list(takewhile(lambda line: not END.search(line), lines))
    start = next((n for n, line in enumerate(report) if _CALL_TRACE.match(line)), 0)
    # Other stacks may come before the call trace, such as those that first took a lock.
    own = [*report[:1], *[line for line in report if LOCK.match(line)][:1]]
    own += filter(_REGISTER.match, report[1:start])
    for line in takewhile(lambda line: line and not _CALL_TRACE.match(line), report[start + 1 :]):
        if _REGISTER.match(line) or FRAME.match(re.sub(r"^\[<\w+>\] ", "", line)):
            own.append(line)
    found = []
    for line in own:
        if frame := FRAME.search(line):
            # The compiler names its copies `f.isra.0`, `f.part.0` or `f.cold`.
            chain = places(line) or [(frame[1], "")]
            found += [Frame(function.partition(".")[0], file) for function, file in chain]
    return [frame for frame in found if not _REPORTING.fullmatch(frame.function)]


def culprit(stack: Sequence[Frame]) -> str:
    """The innermost function that is not everybody's helper."""
    own = takewhile(lambda frame: not _INTERRUPT.fullmatch(frame.function), stack)
    return next((f.function for f in own if not f.shared), stack[0].function if stack else "")


def spinner(stack: Sequence[Frame]) -> str:
    """A timer finds a stalled CPU anywhere in its loop, so this names the work that it is doing."""
    names = [frame.function for frame in stack]
    timer = next((n for n, name in enumerate(names) if _DETECTOR.fullmatch(name)), len(names))
    start = next((n + 1 for n in range(timer, len(names)) if _INTERRUPT.fullmatch(names[n])), 0)
    outermost = ""
    for frame in stack[start:]:
        if _DISPATCHER.fullmatch(frame.function):
            return outermost or frame.function
        if not frame.shared:
            outermost = frame.function
    return outermost
