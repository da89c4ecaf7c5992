import os

import pytest

from checks.minilinux import FILES, TUN, append, change, findings, mail, series, statuses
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


def test_sparse_where_it_is_installed(check, tmp_path, monkeypatch):
    sparse = tmp_path / "bin/sparse"
    sparse.parent.mkdir()
    sparse.write_text("#!/bin/sh\ngrep -Hn int $1 | sed 's/:[^:]*$/:1: warning: not static/'\n")
    sparse.chmod(0o755)
    monkeypatch.setenv("PATH", f"{sparse.parent}:{os.environ['PATH']}")
    review = check(mail(), "build", "sparse")
    assert statuses(review, "build") == ["pass"]
    assert [(one.level, one.line) for one in findings(review, "sparse")] == [("fail", 2)]

    sparse.write_text('#!/bin/sh\necho "$1:1:1: error: bad constant expression"\n')
    assert statuses(check(mail(), "build", "sparse"), "sparse") == ["not run"]
