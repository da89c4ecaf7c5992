"""Changes that alter a program by way of lines other than their own."""

import pytest

C, H, START = "drivers/driver.c", "include/ring.h", "drivers/start.c"


def hot(text):
    return C, "\tnote(2);\n", f"\tnote(2);\n{text}\n"


def cold(text):
    return C, "\tnote(20);\n", f"\tnote(20);\n{text}\n"


def top(text):
    return C, "struct stats stats;\n", f"struct stats stats;\n{text}\n"


def header(text):
    return H, "struct ring {", f"{text}\nstruct ring {{"


def elsewhere(text):
    return START, "void _start", f"{text}\nvoid _start"


def case(name, given, *edits):
    edits = [edit if len(edit) == 3 else (C, *edit) for edit in edits]
    return pytest.param(given, edits, id=name)


def switching(place):
    """Each changes what the function does in which `place` puts its text."""
    choice = "#ifdef CONFIG_A\n#define PICK 1\n#endif\n#ifndef PICK\n#define PICK 2\n#endif"
    return [
        case("commented out", [place("note(50);")], ("note(50);\n", "/*\nnote(50);\n*/\n")),
        case("uncommented", [place("/*\nnote(50);\n*/")], ("/*\nnote(50);\n*/", "note(50);")),
        *(
            case(
                f"{directive} removed",
                [place(f"{directive}\nnote(50);\n#endif")],
                (f"{directive}\nnote(50);\n#endif", "note(50);"),
            )
            for directive in ("#if 0", "#ifdef CONFIG_A")
        ),
        case(
            "an #if that picks a macro",
            [top(choice), place("note(PICK);")],
            ("#ifdef CONFIG_A", "#ifndef CONFIG_A"),
        ),
        case(
            "a loop's bound",
            [
                top("static volatile int laps = 2;"),
                place("for (int i = 0; i < laps; i++)\nnote(i);"),
            ],
            ("laps = 2", "laps = 3"),
        ),
        case(
            "a variable that a macro defines",
            [
                header("#define DEFINE_RATE(n, v) volatile int n = v"),
                top("static DEFINE_RATE(rate, 5);"),
                place("note(rate);"),
            ],
            ("rate, 5", "rate, 6"),
        ),
        case(
            "a macro that only a header uses",
            [header("#define TELL() note(LEVEL)"), top("#define LEVEL 1"), place("TELL();")],
            ("LEVEL 1", "LEVEL 2"),
        ),
    ]


RARE = "if (len == 1) {\n%s\n}"
SWITCH = "switch (len) {\ncase 1:\nreturn 0;\ncase 64:\nnote(50);\nbreak;\ncase 3:\nnote(51);\n}"
TWIN = "static __attribute__((noipa)) void twin(void)\n{\n%s\n}"
TWINS = [elsewhere(TWIN % "note(60);"), (START, "\txmit(64);", "\ttwin();\n\txmit(64);")]
STUBBED = "#ifndef CONFIG_A\n#define NEXT(x) (x + 1)\n#else\n#define NEXT(x) slow(x, 1)\n#endif"


@pytest.mark.parametrize(
    ("given", "edits"),
    [
        *switching(cold),
        case(
            "an #if in a branch that is not taken",
            [hot(RARE % "note(50);\n#ifdef CONFIG_A\nnote(51);\n#endif")],
            ("#ifdef CONFIG_A", "#ifndef CONFIG_A"),
        ),
        case(
            "an else in a branch that is not taken",
            [hot(RARE % "if (sink)\nnote(50);\nnote(51);")],
            ("note(51);", "else\nnote(51);"),
        ),
        case(
            "a local in a branch that is not taken",
            [hot(RARE % "int n;\nn = sink;\nnote(n);")],
            ("int n;", "char n;"),
        ),
        case("a case that only returns", [hot(SWITCH)], ("case 1:", "case 2:")),
        case(
            "a goto after else",
            [hot("if (len > 1)\nnote(50);\nelse\ngoto out;")],
            ("else\ngoto out;", "else\nreturn 0;"),
        ),
        case(
            "a check removed with its local",
            [hot("int a, b;\nif (len == 1) {\nb = sink;\nnote(b);\n}")],
            ("int a, b;\nif (len == 1) {\nb = sink;\nnote(b);\n}", "int a;"),
        ),
        case(
            "a variable that another file uses",
            [
                top("int quota = 5;"),
                elsewhere("extern int quota;\nint ask(void) { return quota; }"),
            ],
            ("quota = 5", "quota = 6"),
        ),
        case(
            "a macro's user with a namesake",
            [*TWINS, top("#define STEP 1\n" + TWIN % "note(STEP);"), cold("twin();")],
            ("define STEP 1", "define STEP 2"),
        ),
        case("a hook with a namesake", [*TWINS, top(TWIN % "note(61);")], ("\t0,\n", "\ttwin,\n")),
        case(
            "a stub that computes",
            [(H, "\treturn 0;", "\treturn sink / 2;")],
            (H, "sink + 40", "sink + 41"),
            (H, "sink / 2", "sink / 3"),
        ),
        case(
            "a variable just below a function that runs",
            [
                (
                    START,
                    "sink = value;\n}",
                    "sink = value;\n}\nvolatile int cap = 1;\nint ask(void) { return cap; }",
                )
            ],
            (START, "cap = 1", "cap = 2"),
        ),
        case(
            "a function switched on",
            [top("#if 0\nvoid spare(void)\n{\nnote(50);\n}\n#endif")],
            ("#if 0\n", ""),
            ("}\n#endif\n", "}\n"),
        ),
        case(
            "a macro that is no stub",
            [top(STUBBED), hot("note(NEXT(len));")],
            ("x + 1", "x + 2"),
            ("x, 1", "x, 2"),
        ),
    ],
)
def test_it_is_untested_if_it_does_not_run(reach_of, given, edits):
    assert reach_of(*edits, given=given).untested


@pytest.mark.parametrize(
    ("given", "edits"),
    [
        *switching(hot),
        case("a case that is taken", [hot(SWITCH.replace("64", "65"))], ("case 65:", "case 64:")),
        case(
            "a field with a function's name",
            [
                top("static volatile struct { int reset; } all[] = {\n[0] = { .reset = 1 },\n};"),
                hot("note(all[0].reset);"),
            ],
            (".reset = 1", ".reset = 2"),
        ),
        case(
            "a new variable for another file",
            [],
            top("int quota = 5;"),
            (START, "\txmit(64);", "\textern int quota;\n\txmit(quota);"),
        ),
        case(
            "an unused macro while line numbers shift",
            [cold("note(__LINE__);")],
            header("#define SPARE 1"),
            hot("note(50);"),
        ),
        case("a stub's new constant", [], (H, "+ 40", "+ 41"), (H, "return 0;", "return -EINVAL;")),
        case("CRLF and Latin-1", [], hot("note(50); /* \xe9 */\r\nnote(\\\r\n51);\r")),
    ],
)
def test_it_is_tested_if_it_runs(reach_of, given, edits):
    found = reach_of(*edits, given=given)
    assert found.reach.ran
    assert not found.untested
