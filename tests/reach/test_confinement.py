"""Which of the base's functions a case must run, to meet a change."""

DRIVER, HEADER = "drivers/driver.c", "include/ring.h"
USED = "static inline int ring_used(struct ring *ring)\n{\n"


def test_an_edit_is_confined_to_its_function(tracked):
    assert tracked((DRIVER, "note(20);", "note(22);"))[1].confined_to == {"reset"}


def test_a_helper_that_is_no_longer_inlined_is_met_where_it_was(tracked):
    """Only lines are added, so nothing is watched on the base."""
    calls = "".join(f"\tnote(sink + {n});\n" for n in range(80))
    twice = (DRIVER, "\tnote(21);\n", "\tnote(ring_used(&ring));\n")
    tracking = tracked((HEADER, USED, USED + calls), given=[twice])[1]
    assert "ring_used" in tracking.starts["patched"].values()
    assert tracking.confined_to == {"ring_used", "xmit", "reset"}


def test_a_constant_is_confined_to_no_function(tracked):
    assert not tracked((DRIVER, "COLD_STEP 9", "COLD_STEP 8"))[1].confined_to
