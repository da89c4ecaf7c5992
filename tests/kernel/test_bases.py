import shutil
import tarfile

import pytest

from netvet.errors import InputError, MachineError
from netvet.kernel.bases import default_base, open_base
from netvet.kernel.git import NETDEV_TREES
from netvet.model.series import Series
from standin import FILES, commit, git, snapshot


@pytest.fixture
def remote(tmp_path, private_cache, monkeypatch):
    """A local repository, which git takes for both of netdev's trees."""
    folder = tmp_path / "remote"
    commit(folder, FILES)
    monkeypatch.setenv("GIT_CONFIG_COUNT", "2")
    for number, url in enumerate(NETDEV_TREES.values()):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{number}", f"url.file://{folder}.insteadOf")
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{number}", url)
    return folder


@pytest.mark.parametrize("name", ["net", "net-next"])
def test_a_netdev_tree_is_followed_and_its_commit_recorded(remote, progress, name):
    first = open_base(name, progress)
    assert first.info.commit == git(remote, "rev-parse", "HEAD")
    newer = commit(remote, {"drivers/veth.c": "int newer;\n"})
    second = open_base(name, progress)
    assert (second.info.commit, second.info.spec) == (newer, f"{name}@{newer}")
    assert second.read("drivers/veth.c").data == b"int newer;\n"
    assert first.read("drivers/veth.c").data == b"int veth;\n"


def test_a_second_fetch_brings_only_what_is_new(remote, progress, private_cache):
    commit(remote, {f"many/{number}.c": f"int n{number};\n" for number in range(300)})
    open_base("net-next", progress)
    packs = set(private_cache.glob("git/netdev/objects/pack/*.pack"))
    commit(remote, {"drivers/veth.c": "int newer;\n"})
    open_base("net-next", progress)
    assert set(private_cache.glob("git/netdev/objects/pack/*.pack")) == packs != set()
    assert len(list(private_cache.glob("git/netdev/objects/??/*"))) <= 5


def test_a_forced_push_is_followed(remote, progress):
    open_base("net-next", progress)
    git(remote, "commit", "--amend", "-qm", "rewritten")
    assert open_base("net-next", progress).info.commit == git(remote, "rev-parse", "HEAD")


def test_url_at_branch_tag_or_commit(remote, progress):
    old = git(remote, "rev-parse", "HEAD")
    git(remote, "tag", "-am", "a tag", "v1")
    git(remote, "branch", "topic/one")
    commit(remote, {"drivers/veth.c": "int newer;\n"})
    for ref in (old[:12], "v1", "topic/one", old):
        assert open_base(f"file://{remote}@{ref}", progress).info.commit == old


def test_an_unknown_ref_is_bad_input_and_an_unreachable_tree_is_not(remote, progress):
    known = open_base("net-next", progress).info.spec
    for ref in ("no-such-branch", "0" * 39 + "1"):
        with pytest.raises(InputError, match="has no branch, tag or commit"):
            open_base(f"net-next@{ref}", progress)
    shutil.rmtree(remote)
    with pytest.raises(MachineError, match="cannot fetch"):
        open_base("net-next", progress)
    assert open_base(known, progress).info.spec == known


def test_a_local_repository_is_read_and_never_written(tree, progress, tmp_path):
    old = commit(tree, FILES)
    new = commit(tree, {"drivers/veth.c": "int newer;\n"})
    (tree / "drivers/veth.c").write_text("int uncommitted;\n")
    before = snapshot(tree)
    assert open_base(f"{tree}@HEAD~1", progress).info.commit == old
    head = open_base(str(tree), progress)
    head.check_out(tmp_path / "copy", tmp_path / "index")
    assert head.info.commit == new
    assert (tmp_path / "copy/drivers/veth.c").read_text() == "int newer;\n"
    assert "without its uncommitted changes" in progress.notes[0]
    assert snapshot(tree) == before


@pytest.mark.parametrize(("mode", "top"), [("w:xz", "linux-1.0"), ("w:gz", ".")])
def test_a_tarball(tree, tmp_path, progress, mode, top):
    with tarfile.open(tmp_path / "linux: a@b.tar", mode) as archive:
        archive.add(tree, top)
    base = open_base(str(tmp_path / "linux: a@b.tar"), progress)
    assert base.read("drivers/veth.c").data == b"int veth;\n"


def test_what_is_no_kernel_is_refused(tmp_path, private_cache, progress):
    (tmp_path / "notes.txt").write_text("no tarball\n" * 100)
    (tmp_path / "empty").mkdir()
    for spec, cause in [
        ("notes.txt", "not a readable tarball"),
        ("empty", "not a Linux source tree"),
        ("empty@v1", "not a git repository"),
        ("absent", "unknown base"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_base(str(tmp_path / spec), progress)


def test_the_default_base():
    def series(**fields):
        return Series(name=str(fields), title="", patches=(), **fields)

    assert default_base([series(base="debian:7.2", base_commit="abc", tree="net")]) == "debian:7.2"
    assert default_base([series(base_commit="abc", tree="net")]) == "net@abc"
    assert default_base([series(tree="net"), series()]) == "net"
    assert default_base([series()]) == "net-next"
    with pytest.raises(InputError, match="--base"):
        default_base([series(tree="net"), series(base="debian:7.2")])


@pytest.mark.parametrize("bound", [("_SEARCH_DEPTHS", (2, 8)), ("_SEARCH_COMMITS", 5)])
def test_the_search_for_a_commit_is_bounded(remote, progress, private_cache, monkeypatch, bound):
    monkeypatch.setattr(f"netvet.kernel.git.{bound[0]}", bound[1])
    ids = [commit(remote, {"count": str(number)}) for number in range(20)]

    def fetched():
        listing = git(
            private_cache / "git/netdev", "cat-file", "--batch-all-objects", "--batch-check"
        )
        return sum(f"{one} commit" in listing for one in ids)

    with pytest.raises(InputError, match="has no branch, tag or commit"):
        open_base("net-next@" + "ab" * 20, progress)
    assert fetched() == 0
    with pytest.raises(InputError, match="in its recent history; give the full id"):
        open_base(f"net-next@{ids[0][:12]}", progress)
    assert fetched() == 8
    for ref, wanted in ((ids[-6][:12], ids[-6]), (ids[0], ids[0])):
        assert open_base(f"net-next@{ref}", progress).info.commit == wanted


def test_a_server_that_serves_only_branches(remote, progress, monkeypatch):
    ids = [commit(remote, {"count": str(number)}) for number in range(12)]
    monkeypatch.setenv("GIT_CONFIG_COUNT", "3")
    monkeypatch.setenv("GIT_CONFIG_KEY_2", "protocol.version")
    monkeypatch.setenv("GIT_CONFIG_VALUE_2", "0")
    assert open_base(f"net@{ids[0]}", progress).info.commit == ids[0]
    with pytest.raises(InputError, match="in its recent history; choose another"):
        open_base("net@" + "ab" * 20, progress)
