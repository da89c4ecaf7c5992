import pytest

from check.minilinux import KERNEL_DOC_7, TUN, append, change, findings, mail, statuses
from netvet.errors import MachineError
from netvet.kernel.sandbox import require_sandbox
from standin import write_tree


def test_checkpatchs_errors_fail_and_the_rest_warns(check):
    review = check(mail(message="ugly options\n"), "checkpatch")
    error, warning = findings(review, "checkpatch")
    assert (error.level, error.file, error.line, error.excerpt) == ("fail", "net/tun.c", 3, "+ugly")
    assert warning.level == "warn" and "--strict --max-line-length=80" in warning.message
    assert check(mail(message="options\n"), "checkpatch").verdict == "pass"
    assert check(mail(message="options\n"), "checkpatch", strict=True).verdict == "fail"


def test_a_script_that_crashes_or_is_missing_is_no_pass(check, linux):
    (linux / "scripts/get_maintainer.pl").unlink()
    (linux / "scripts/kernel-doc").write_text("die;")
    names = ("checkpatch", "cc", "kernel-doc")
    review = check(mail(append("net/tun.c", "int crash;\n")), *names)
    assert [statuses(review, name) for name in names] == [["not run"]] * 3
    assert review.verdict == "undecided"


@pytest.mark.parametrize("python", [False, True], ids=["6.12", "7.x"])
def test_only_new_kernel_doc_warnings_fail(check, linux, python):
    if python:
        (linux / "scripts/kernel-doc").unlink()
        write_tree(linux, {"tools/docs/kernel-doc": KERNEL_DOC_7})
    review = check(mail(change("net/tun.c", f"\n/** undescribed new */\n{TUN}")), "kernel-doc")
    [found] = findings(review, "kernel-doc")
    assert (found.file, found.line, found.message) == ("net/tun.c", 2, "warning: new not described")
    assert review.verdict == "fail"


def test_a_warning_that_moves_to_another_file_is_not_new(check):
    moved = change("net/tun.c", None) + change("net/moved.c", TUN)
    assert statuses(check(mail(moved), "kernel-doc"), "kernel-doc") == ["pass"]


def test_a_series_cannot_replace_the_scripts(check):
    lenient = change("scripts/checkpatch.pl", 'print "total: 0 errors, 0 warnings, \\n";\n')
    assert check(mail(lenient, "ugly\n"), "checkpatch").verdict == "fail"


@pytest.mark.parametrize("sandbox", [True, False])
def test_for_a_fetched_series_nothing_sees_the_users_files(check, tmp_path, sandbox):
    try:
        require_sandbox()
    except MachineError as error:
        pytest.skip(str(error))
    private = tmp_path / "private"
    private.touch()
    changes = append("net/Makefile", f"obj-y += $(if $(wildcard {private}),seen.o)\n")
    text = mail(changes + append("net/veth.c", "int a;\n"), f"look for {private}\n")
    review = check(text, "checkpatch", "build", remote=True, sandbox=sandbox)
    expected = ["pass", "pass"] if sandbox else ["warn", "fail"]
    assert statuses(review, "checkpatch") + statuses(review, "build") == expected
