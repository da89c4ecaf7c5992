import pytest
from hypothesis import given
from hypothesis import strategies as st

from check.minilinux import listing, seeded
from netvet.check.lists import config_faults, makefile_faults

names = st.lists(st.text("abc1", min_size=1, max_size=4), min_size=2, max_size=8, unique=True)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (listing("a.sh", "B.sh", "$(MORE)", "c.sh", "../lib/a.sh"), []),
        (listing("B.sh", "a.sh", "lib/a.sh", "z.sh"), []),
        ("TEST_PROGS := a.sh\nCFLAGS += -b -a\nCFLAGS += -c\nLDLIBS += -lz -lm\n", []),
        ("FILES := b\nFILES += $(MORE) a\nall:\n\tB_C=1 b a\n", []),
        ("FILES = \\\n\ta \\\n\tb \\\n#\n", []),
        (listing("b.sh", "$(MORE)", "a.sh"), [4]),
        (listing("a.sh b.sh"), [2]),
        ("FILES := a b\n", [1]),
        ("FILES := a\n\nFILES += b\n", [3]),
        ("FILES := \\\n\ta \\\n\tb\n", [3]),
        ("FILES := \\\n\ta \\\n# end of OTHERS\n", [3]),
        ("FILES := \\\n  a \\\n# end of FILES\n", [2]),
    ],
)
def test_the_form_of_a_makefile(text, lines):
    assert [line for line, _ in makefile_faults(text)] == lines


def test_a_config_is_sorted_without_its_underscores_values_and_comments():
    assert not list(config_faults("CONFIG_IP=y\n# Z=1\nCONFIG_IP6=m\nCONFIG_IP_A=y\nCONFIG_IPV=y"))


@seeded
@given(names)
def test_a_list_passes_only_in_order(entries):
    for order in (entries, sorted(entries)):
        config = "".join(f"CONFIG_{name}=y\n" for name in order)
        disorder = order != sorted(order)
        assert any(makefile_faults(listing(*order))) == any(config_faults(config)) == disorder


@seeded
@given(st.lists(st.sampled_from(["ABC", ":=", "=", "\\", "\n", "\t", " ", "#", "$", "a"])))
def test_a_fault_is_on_a_line_of_any_text(pieces):
    for text in ("".join(pieces), "ABC := " + "".join(pieces)):
        faults = [*makefile_faults(text), *config_faults(text)]
        assert all(1 <= line <= text.count("\n") + 1 for line, _ in faults)
