from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from check.minilinux import seeded, step

texts = st.lists(st.sampled_from(["a\n", "b\n", "\n", "++ c\n"]), max_size=30).map("".join)


@seeded
@given(texts, texts)
def test_the_lines_that_are_not_added_are_the_parents(before, after):
    one = step(before, after)
    added = one.added_lines("net/a.c")
    old = iter(before.splitlines())
    assert all(line in old for at, line in enumerate(after.splitlines(), 1) if at not in added)
    assert len(added) == sum(line[:1] == b"+" for line in one.patch.diff.split(b"\n")[2:])


def test_a_hunk_is_found_at_an_offset_among_lines_like_its_own():
    shifted = step("", "x\nput\ny\nput\na\nput\nb\n").after
    assert replace(step("a\nb\n", "a\nput\nb\n"), after=shifted).added_lines("net/a.c") == {6}
