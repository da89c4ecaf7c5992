import pytest

from check.minilinux import FILES, TUN, append, change, findings, mail, series, statuses
from netvet.errors import InputError
from standin import diff, snapshot

UNUSED = "void f(void)\n{\n\tint planted;\n}\n"


@pytest.fixture
def kconfig(tmp_path):
    def kconfig(text):
        (tmp_path / "more.config").write_text(text)
        return [tmp_path / "more.config"]

    return kconfig


def test_a_new_warning_is_laid_on_its_patch_alone(check, linux, private_cache):
    before, first, second = snapshot(linux), f"\n{TUN}", f"\n{TUN}{UNUSED}"
    text = series(
        change("net/tun.c", first),
        diff("net/tun.c", first, second),
        append("net/veth.c", "int more;\n"),
        diff("net/tun.c", second, f"\n{second}"),
    )
    review = check(text, "build")
    assert statuses(review, "build") == ["pass", "fail", "pass", "pass"]
    [found] = findings(review, "build")
    assert (found.file, found.line, found.excerpt) == ("net/tun.c", 12, "int planted;")
    assert snapshot(linux) == before
    assert not [*private_cache.rglob("*.o"), *private_cache.glob("kernels/*")]


def test_of_two_warnings_alike_the_new_one_is_shown(check):
    text = mail(change("net/tun.c", f"void f(void)\n{{\n\tlong old;\n}}\n{TUN}"))
    assert [found.excerpt for found in findings(check(text, "build"), "build")] == ["long old;"]


def test_a_patch_that_builds_only_with_a_later_one(check):
    renamed = change("include/ring.h", "#define SIZE 1\n")
    mended = change("net/tun.c", TUN.replace("RING", "SIZE"))
    review = check(series(renamed, append("net/veth.c", "int more;\n"), mended), "build")
    assert statuses(review, "build") == ["fail", "not run", "pass"]


def test_a_header_is_compiled_through_a_file_that_includes_it(check):
    [found] = findings(check(mail(append("include/ring.h", UNUSED)), "build"), "build")
    assert (found.level, found.file) == ("fail", "include/ring.h")
    assert check(mail(append("include/lonely.h", UNUSED)), "build").verdict == "undecided"


def test_a_file_outside_the_config_is_named_with_its_option(check, kconfig):
    text = mail(append("net/other.c", UNUSED))
    review = check(text, "build")
    [found] = findings(review, "build")
    assert review.verdict == "undecided"
    assert found.file == "net/other.c" and "CONFIG_OTHER" in found.message
    assert check(text, "build", kconfig=kconfig("CONFIG_OTHER=m\n")).verdict == "fail"


def test_an_option_that_the_series_adds_can_be_set(check, kconfig):
    driver = append("Kconfig", "CONFIG_NEW\n") + change("net/new.c", UNUSED)
    text = mail(driver + append("net/Makefile", "obj-$(CONFIG_NEW) += new.o\n"))
    [found] = findings(check(text, "build", kconfig=kconfig("CONFIG_NEW=y\n")), "build")
    assert (found.level, found.file) == ("fail", "net/new.c")
    with pytest.raises(InputError, match="CONFIG_UNKNOWN"):
        check(text, "build", kconfig=kconfig("CONFIG_UNKNOWN=y\n"))


def test_a_broken_makefile_fails_and_a_broken_base_is_undecided(check, linux):
    assert check(mail(append("net/Makefile", "nonsense\n")), "build").verdict == "fail"
    (linux / "net/Makefile").write_text(FILES["net/Makefile"] + "nonsense\n")
    assert statuses(check(mail(), "build"), "build") == ["not run"]


def test_sparse_finds_what_the_compiler_does_not(check):
    """veth.c has a warning of sparse's already, which is not the patch's."""
    quiet = FILES["net/veth.c"] + "extern int port;\nint *get(void);\n"
    loud = quiet + "int *get(void)\n{\n\treturn port ? &port : 0;\n}\n"
    text = series(change("net/veth.c", quiet), diff("net/veth.c", quiet, loud))
    review = check(text, "build", "sparse")
    assert statuses(review, "build") == ["pass", "pass"]
    assert statuses(review, "sparse") == ["pass", "fail"], "ci/test installs sparse"
    [found] = findings(review, "sparse")
    assert (found.file, found.line, found.excerpt) == ("net/veth.c", 6, "return port ? &port : 0;")
    assert "plain integer as NULL pointer" in found.message


def test_an_error_of_sparses_in_the_parent_is_no_pass(check, linux):
    (linux / "include/ring.h").write_text(
        "#define RING 1\n#ifdef __CHECKER__\nstatic int ring = undeclared;\n#endif\n"
    )
    review = check(mail(append("net/tun.c", "extern int more;\n")), "build", "sparse")
    assert (statuses(review, "build"), statuses(review, "sparse")) == (["pass"], ["not run"])


def test_a_sparse_that_kbuild_turns_down_is_skipped(check, linux):
    (linux / "Makefile").write_text("override C :=\n" + FILES["Makefile"])
    review = check(mail(), "build", "sparse")
    [outcome] = [one for one in review.checks if one.check == "sparse"]
    assert (outcome.status, review.verdict) == ("skip", "pass")
    assert "new enough" in outcome.note


def test_clang_finds_what_gcc_does_not(check, linux):
    text = mail(
        append("net/tun.c", "void f(int a);\nvoid f(int a)\n{\n\tif (a = 1)\n\t\treturn;\n}\n")
    )
    assert statuses(check(text, "build", "clang"), "clang") == ["skip"]
    (linux / "scripts").mkdir(exist_ok=True)
    (linux / "scripts/min-tool-version.sh").write_text("llvm)\n\techo 13.0.1\n\t;;\n")
    review = check(text, "build", "clang")
    assert statuses(review, "build") == ["pass"]
    assert [(found.level, found.excerpt) for found in findings(review, "clang")] == [
        ("fail", "if (a = 1)")
    ]
    assert statuses(check(mail(), "build", "clang"), "clang") == ["pass"]
