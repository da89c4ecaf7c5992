from hypothesis import given, settings
from hypothesis import strategies as st

from netvet.kernel.outline import outline
from netvet.reach.changes import compare

SOURCE = """\
#define TWICE(x) \\
\t((x) * 2) /* } */
struct pair { int a; int b; } __packed;
static int weight __read_mostly = 64;
int helper(int x);
static const struct ops ops = {
\t.open = helper,
};
SYSCALL_DEFINE1(poke, int, x)
{
\tchar *text = "}";
\tint n;
#ifdef CONFIG_A
\tif (x) {
#else
\tif (!x) {
#endif
\t\tlist_for_each(n, &all)
\t\t\thelper(n);
\t}
out:
\treturn x ? 1 : 2;
}
static void *next(void *at) __acquires(RCU)
{
}
"""
PIECES = [*"{}();:=#\\\"'\n", "/*", "*/", "#if A\n", "#else\n", "#endif\n", "#define ", "if", " f"]


def test_each_definition_has_its_kind_name_and_lines():
    found = [(d.kind, d.name, d.lines[0], d.lines[-1]) for d in outline(SOURCE).definitions]
    assert found == [
        ("macro", "TWICE", 1, 2),
        ("type", "pair", 3, 3),
        ("data", "weight", 4, 4),
        ("other", "", 5, 5),
        ("data", "ops", 6, 8),
        ("function", "poke", 9, 23),
        ("function", "next", 24, 26),
    ]


def test_statements_and_branches():
    found = outline(SOURCE)
    statements = [(s.kind, s.lines[0]) for s in found.definition_at(12).statements]
    assert [each for each in statements if each[0] != "frame"] == [
        ("plain", 11),
        ("declaration", 12),
        ("guard", 14),
        ("guard", 16),
        ("guard", 18),
        ("plain", 19),
        ("label", 21),
        ("plain", 22),
    ]
    assert [(b.directive, b.lines) for b in found.branches] == [
        ("#ifdef CONFIG_A", range(13, 15)),
        ("#else", range(15, 17)),
    ]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_has_an_outline_within_its_lines(text):
    found = outline(text)
    for each in (*found.definitions, *found.branches):
        assert 1 <= each.lines[0] <= each.lines[-1] <= text.count("\n") + 1


@settings(derandomize=True, deadline=None, max_examples=25)
@given(*[st.lists(st.sampled_from(["a;", "b;", "", "@@ c", "-- d", "diff --git e"]))] * 2)
def test_each_line_of_a_diff_has_its_number(before, after):
    texts = ("".join(f"{line}\n" for line in lines).encode() for lines in (before, after))
    files = compare(*({"a b.c": text} for text in texts))
    assert bool(files) == (before != after)
    for file in files:
        for line in (line for hunk in file.hunks for line in hunk):
            assert (before if line.kind == "removed" else after)[line.number - 1] == line.text
        for number, text in enumerate(before, 1):
            if moved := file.on_patched(number):
                assert after[moved - 1] == text


def test_a_renamed_file_has_not_changed():
    assert compare({"old.c": SOURCE.encode()}, {"new.c": SOURCE.encode()}) == []
