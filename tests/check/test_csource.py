import pytest

from check.minilinux import step
from netvet.check.csource import inline, variable_order


def function(*lines, name="xmit"):
    body = "".join(f"\t{line}\n" if line[:1] not in "#" else f"{line}\n" for line in lines)
    return f"static int {name}(struct sk_buff *skb,\n\t\tint flags)\n{{\n{body}\n\treturn 0;\n}}\n"


def misplaced(before, after):
    return [found.excerpt.split("\n")[1] for found in variable_order(step(before, after))]


@pytest.mark.parametrize(
    "longer",
    [
        "struct net_device *dev = skb->dev;",
        "unsigned long flags, more;",
        "const char * const *names;",
        "u8 address[ETH_ALEN] = {};",
        "int (*handler)(void *data);",
        "void *buffer __free(kfree) = NULL;",
        "typeof(*skb) *copy;",
        "LIST_HEAD(to_free);",
        "DECLARE_BITMAP(mask, 8);",
    ],
)
def test_a_longer_declaration_below_a_shorter(longer):
    assert misplaced("", function("int err;", "/* why */", longer)) == [longer]
    assert misplaced("", function(longer, "int err;")) == []


@pytest.mark.parametrize(
    "lines",
    [
        ("int a;", "int b;"),
        ("int err;", "int i; /* a long comment */"),
        ("int i;", "return a_long_name;"),
        ("int i;", "goto a_long_label;"),
        ("int i;", "counter = other * more;"),
        ("int i;", "*pointer = something;"),
        ("int i;", "spin_lock(&queue->lock);"),
        ("int i;", "#ifdef CONFIG_A", "struct page *page;", "#endif"),
        ("struct {", "\tu8 a;", "\tu64 longer;", "} header;"),
        ("int err;", "struct veth_rq *rq =", "\tcontainer_of(a, b, c);", "int i;"),
        ('char *text = "{ int a; /*";', "int i;"),
    ],
    ids=lambda lines: lines[1],
)
def test_correct_code_is_left_alone(lines):
    assert misplaced("", function(*lines)) == []


def test_members_and_globals_have_no_order():
    assert misplaced("", "struct a {\n\tu8 a;\n\tu64 longer;\n};\nint a;\nint longer;\n") == []


def test_an_inner_block_and_an_initialiser_that_needs_the_line_above():
    after = function("if (a &&", "    b) {", "\tint n = 1;", "\tint twice = 2 * n;", "}")
    [finding] = variable_order(step("", after))
    assert finding.line == 7 and "xmit()" in finding.message and "twice needs n" in finding.message


def test_a_line_that_grows_past_its_neighbour():
    before = function("struct veth_rq *rq = NULL;", "struct netdev_queue *txq;")
    assert misplaced(before, before.replace("txq;", "txq = NULL;")) == [
        "struct netdev_queue *txq = NULL;"
    ]


def test_old_disorder_is_not_the_patchs():
    old = ("int i;", "struct sk_buff *skb;")
    for after in (
        function(*old, "int n;"),
        function(*old, name="renamed"),
        function(old[0], "struct sk_buff *skb = NULL;"),
        function(old[0], "bool between;", old[1]),
    ):
        assert misplaced(function(*old), after) == []
    assert misplaced(function(*old), function(*old, "struct net_device *device;"))


@pytest.mark.parametrize(
    ("path", "text", "faulty"),
    [
        ("a.c", "static inline int f(void)\n{\n}\n", True),
        ("a.c", "static __inline__ int\nf(void)\n{\n}\n", True),
        ("a.c", "static __always_inline int f(void)\n{\n}\n", False),
        ("a.c", '/* inline */ char *a = "inline"; int tx_inline;\n', False),
        ("a.c", 'void f(void)\n{\n\tasm inline("");\n}\n', False),
        ("a.h", "static int\nf(int a,\n  int b)\n{\n}\n", True),
        ("a.h", "static noinline int f(void) { return 0; }\n", True),
        ("a.h", "static\ninline int f(void)\n{\n}\n", False),
        ("a.h", "static __always_inline int f(void)\n{\n}\n", False),
        ("a.h", "static const int a[] = { F(1) };\n", False),
    ],
)
def test_inline(path, text, faulty):
    found = inline(step("\n", f"\n{text}", path))
    assert [(one.line, one.message[:3]) for one in found] == [(2, "f()")] * faulty
    assert all(one.level == "fail" for one in found)
    assert inline(step(text, f"int a;\n{text}", path)) == []


@pytest.mark.parametrize(
    ("path", "old", "new", "levels"),
    [
        ("a.c", "f(void)", "f(long a)", ["warn"]),
        ("a.c", "f(void)", "renamed(void)", ["warn"]),
        ("a.c", "return 1", "return 2", []),
        ("a.c", "inline int f", "int f", []),
        ("a.c", "int h", "inline int h", ["fail"]),
        ("a.c", "f(void);\nstatic inline", "f(long a);\nstatic", ["fail"]),
        ("a.h", "h(void)", "h(long a)", []),
    ],
)
def test_an_edit_near_inline(path, old, new, levels):
    text = "static inline int f(void);\nstatic inline int g(void)\n{\n\treturn 1;\n}\n"
    text += "static int h(void)\n{\n}\n"
    assert [one.level for one in inline(step(text, text.replace(old, new), path))] == levels
