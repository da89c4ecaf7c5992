import os
import subprocess

import pytest

from netvet.errors import InputError
from netvet.series.load import load_series
from series.postbag import AUTHOR, subjects, unsent


def git(tree, *arguments, data=None):
    identity = ["-c", "user.name=Author", "-c", "user.email=author@example.org"]
    command = ["git", "-C", tree, *identity, *arguments]
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout.strip()


def commit(tree, message, files):
    for name, data in files.items():
        (tree / name).write_bytes(data)
    git(tree, "add", "-A")
    git(tree, "commit", "--allow-empty", "-m", message)
    return git(tree, "rev-parse", "HEAD").decode()


def snapshot(tree):
    return {path: path.lstat().st_mtime_ns for path in [tree, *tree.rglob("*")]}


@pytest.fixture
def tree(tmp_path):
    tree = tmp_path.resolve() / "my@tree"
    git(tmp_path, "init", "-b", "main", tree)
    commit(tree, "start", {"a.c": b"a\n", "old name": b"moved\n" * 9, "dos": b"a\r\nb\r\n"})
    return tree


def test_a_range_and_its_mail_rebuild_the_same_tree(tree, load):
    (tree / "old name").rename(tree / "new nämé")
    (tree / "a.c").chmod(0o755)
    (tree / "link").symlink_to("a.c")
    commit(tree, "one\n\nWhy.", {"blob": bytes(range(256)), "empty": b""})
    (tree / "a.c").unlink()
    commit(tree, "two", {"dos": b"a\r\nc\r\n", "with space": b"-- \ncaf\xe9"})
    mailed = load(git(tree, "format-patch", "--stdout", "-2"))
    git(tree, "config", "diff.noprefix", "true")
    git(tree, "config", "color.ui", "always")

    before = snapshot(tree)
    series = load_series(f"{tree}@HEAD~2..HEAD")
    assert snapshot(tree) == before
    first = series.patches[0]
    assert (first.subject, first.author, first.message) == ("one", AUTHOR, "Why.")
    assert {"old name", "new nämé"} < set(first.files)
    for patches in (series.patches, mailed.patches):
        git(tree, "read-tree", "HEAD~2")
        for patch in patches:
            git(tree, "apply", "--cached", data=patch.diff)
        assert git(tree, "write-tree") == git(tree, "rev-parse", "HEAD^{tree}")


def test_the_base_is_where_the_branch_forked(tree, monkeypatch):
    fork = commit(tree, "fork", {"a.c": b"fork\n"})
    commit(tree, "upstream moves on", {"b.c": b"b\n"})
    git(tree, "checkout", "-b", "topic", fork)
    commit(tree, "cover letter", {})
    commit(tree, "mine", {"a.c": b"mine\n"})
    (tree / "net").mkdir()
    monkeypatch.chdir(tree / "net")
    for spec in ("main..", "main..topic", "main@{0}..@", "..@main..topic"):
        series = load_series(spec)
        assert (series.base, subjects(series)) == (f"{tree}@{fork}", ["mine"])
        assert "cover letter" in series.notes[0]
    git(tree, "merge", "main")
    with pytest.raises(InputError, match="includes the merge"):
        load_series("main..")


def test_uncommitted_changes(tree):
    (tree / "staged.c").write_text("staged\n")
    git(tree, "add", "staged.c")
    (tree / "a.c").write_text("edited\n")
    (tree / "untracked.c").write_text("new\n")
    os.utime(tree / "dos", (1, 1))
    before = snapshot(tree)
    series = load_series(str(tree))
    assert snapshot(tree) == before
    assert series.base == f"{tree}@{git(tree, 'rev-parse', 'HEAD').decode()}"
    assert [patch.files for patch in series.patches] == [("a.c", "staged.c")]
    assert "untracked.c" in series.notes[0]


def test_a_repository_of_patches_is_a_folder(tree):
    commit(tree, "add", {"0001.patch": unsent(1, 1).encode()})
    assert subjects(load_series(str(tree))) == ["step 1"]


def test_refusals(tree):
    for spec, cause in {
        "my@tree": "no uncommitted changes",
        "my@tree@main..main": "no commits",
        "my@tree@gone..main": "no commit called gone",
        "my@tree@--all..main": "no commit called --all",
        "my@tree@main...main": "two dots",
        "my@tree@main": "not a range",
        "gone@a..b": "no folder gone",
        "a..b": "cannot read the git tree",
    }.items():
        with pytest.raises(InputError, match=cause):
            load_series(spec)
