import fcntl
import os
from concurrent.futures import ThreadPoolExecutor

from netvet.host.turns import pair
from running import eventually


def has_queued(turns):
    other = os.open(f"/proc/self/fd/{turns.queue}", os.O_RDWR)
    try:
        fcntl.flock(other, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(other)
    return False


def test_one_that_waits_goes_next_and_is_alone():
    order = []

    def work(turns, name, waits):
        for number in range(3):
            turns.take(alone=True)
            order.append(name)
            if number < waits:
                eventually(lambda: has_queued(turns), 30)
            order.append(name)
        turns.close()

    with ThreadPoolExecutor() as threads, pair() as (first, second):
        early = threads.submit(work, first, "a", 3)
        eventually(lambda: has_queued(first), 30)
        assert not order
        work(second, "b", 2)
        early.result()
    assert "".join(order) == "aabb" * 3


def test_both_can_get_ready_at_once():
    with ThreadPoolExecutor() as threads, pair() as (first, second):
        alone = threads.submit(first.take, alone=True)
        eventually(lambda: has_queued(first), 30)
        ready = threads.submit(second.take, alone=False)
        alone.result(30)
        assert not ready.done()
        threads.submit(first.take, alone=False).result(30)
        ready.result(30)
