"""Damage in the cache and trouble on the machine are never laid on the series."""

import os
import shutil
import tarfile

import pytest

from netvet.errors import MachineError
from netvet.host.arch import host_arch
from netvet.kernel import kbuild
from netvet.kernel.bases import open_base
from netvet.kernel.build import Builder
from netvet.kernel.config import load_config
from netvet.kernel.tree import Blob
from netvet.vm.initramfs import guest_files
from standin import FILES, MAKEFILE, commit, snapshot

CHANGED = {"drivers/tun.c": Blob(b"int planted_in_tun;\n")}
HARMS = {
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "lost": lambda path: path.unlink(),
}
any_harm = pytest.mark.parametrize("harm", HARMS.values(), ids=HARMS)


@pytest.fixture
def builder(tree, progress):
    def make(spec=tree):
        config = load_config(host_arch())
        return Builder(open_base(str(spec), progress), config, host_arch(), progress)

    return make


def forget_inventories(cache):
    for pattern in ("*/*.netvet", "workshops/*/linux/.obj-*/.inventory.json"):
        for path in cache.glob(pattern):
            path.unlink()


def is_right(kernel):
    image = kernel.image.read_bytes()
    return b"planted_in_tun" in image and b"\0veth\0" in image


@any_harm
def test_any_file_of_a_kernel(builder, harm):
    kernel = builder().base()
    kept = {
        path: data for path, data in snapshot(kernel.folder).items() if path != kernel.build_log
    }
    for path in [kernel.build_log, *kept]:
        harm(path)
        assert builder().base() == kernel
        assert kept.items() < snapshot(kernel.folder).items()


def test_an_image_that_is_zeroed_at_its_full_size(builder):
    image = builder().base().image
    before = image.read_bytes()
    image.write_bytes(bytes(len(before)))
    assert builder().base().image.read_bytes() == before


@any_harm
def test_a_kernel_without_an_inventory(builder, private_cache, harm):
    kernel = builder().base()
    forget_inventories(private_cache)
    harm(kernel.folder / "kernel.json")
    assert builder().base() == kernel


@any_harm
def test_the_list_of_inputs(builder, private_cache, harm):
    inputs = builder().inputs()
    harm(*private_cache.glob("inputs/*/inputs.json"))
    assert builder().inputs() == inputs


def test_the_guests_files(private_cache):
    before = snapshot(guest_files())
    HARMS["halved"](guest_files() / "initramfs")
    assert snapshot(guest_files()) == before


@any_harm
@pytest.mark.parametrize(
    "name", ["state.json", "linux/drivers/veth.c", "linux/Makefile", "linux/.obj-*/drivers/veth.o"]
)
def test_any_file_of_a_workshop(builder, private_cache, name, harm):
    builder().base()
    harm(*private_cache.glob(f"workshops/*/{name}"))
    assert is_right(builder().patched(CHANGED))


@any_harm
def test_an_object_without_an_inventory(builder, private_cache, harm):
    builder().base()
    forget_inventories(private_cache)
    harm(*private_cache.glob("workshops/*/linux/.obj-*/drivers/veth.o"))
    assert is_right(builder().patched(CHANGED))


def test_whole_objects_without_an_inventory_outlast_an_error_in_the_series(builder, private_cache):
    builder().base()
    forget_inventories(private_cache)
    with pytest.raises(kbuild.MakeFailed):
        builder().patched({"drivers/tun.c": Blob(b"int a = b;\n")})
    assert "veth.o" not in builder().patched(CHANGED).build_log.read_text()


@pytest.mark.parametrize("in_git", [False, True])
def test_the_note_of_what_is_checked_out(builder, tree, private_cache, in_git):
    if in_git:
        commit(tree, FILES)
    builder().base()
    forget_inventories(private_cache)
    HARMS["halved"](*private_cache.glob("workshops/*/checked-out"))
    (tree / "README").write_text("new")
    if in_git:
        commit(tree, {})
    assert is_right(builder().patched(CHANGED))


@any_harm
def test_an_unpacked_source(builder, tree, tmp_path, private_cache, harm):
    with tarfile.open(tmp_path / "linux.tar", "w") as tar:
        tar.add(tree, "linux")
    builder(tmp_path / "linux.tar").base()
    harm(*private_cache.glob("sources/*/drivers/veth.c"))
    assert is_right(builder(tmp_path / "linux.tar").patched(CHANGED))


def test_a_mirror_that_git_no_longer_knows(builder, tree, private_cache):
    commit(tree, FILES)
    url = f"file://{tree}@main"
    kernel = builder(url).base()
    HARMS["emptied"](*private_cache.glob("git/*/HEAD"))
    assert builder(url).base() == kernel


@pytest.mark.parametrize("name", ["TERM", "KILL", "XCPU"])
@pytest.mark.parametrize(
    "recipe",
    [
        "kill -{} $$$$",
        "sh -c 'kill -{} $$$$'; exit $$?",
        "gcc -wrapper 'sh,-c,kill -{} $$$$' -c -o /dev/null drivers/tun.c",
    ],
)
def test_a_tool_that_is_ended_by_a_signal(builder, recipe, name):
    ended = MAKEFILE.replace("\t@ld -r", f"\t@ulimit -c 0; {recipe.format(name)}\n\t@ld -r")
    with pytest.raises(MachineError, match="could not finish the build"):
        builder().patched({"Makefile": Blob(ended.encode())})


def test_a_series_that_only_speaks_of_such_trouble_is_at_fault(builder):
    with pytest.raises(kbuild.MakeFailed):
        builder().patched({"drivers/tun.c": Blob(b"#error Cannot allocate memory\n")})


def test_a_workshop_that_has_lost_its_source(builder, private_cache):
    builder().base()
    shutil.rmtree(*private_cache.glob("workshops/*/linux"))
    assert is_right(builder().patched(CHANGED))
