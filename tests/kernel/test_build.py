import os
import shutil
from dataclasses import replace

import pytest

from netvet.errors import InputError, MachineError
from netvet.host.arch import ARM64, X86_64, host_arch
from netvet.kernel import kbuild
from netvet.kernel.bases import open_base
from netvet.kernel.build import Builder
from netvet.kernel.config import load_config
from netvet.kernel.tree import Blob
from standin import FILES, MAKEFILE, commit, snapshot, write_tree

CHANGED = {"drivers/tun.c": Blob(b"int planted_in_tun;\n")}


@pytest.fixture
def builder(tree, progress):
    def make(*fragments, spec=str(tree)):
        config = load_config(host_arch(), fragments)
        return Builder(open_base(spec, progress), config, host_arch(), progress)

    return make


def compiled(kernel):
    return [
        line.split()[1] for line in kernel.build_log.read_text().splitlines() if "  CC " in line
    ]


def test_the_patched_kernel_reuses_the_bases_objects(builder, tree):
    before = snapshot(tree)
    base, patched = builder().base(), builder().patched(CHANGED)
    assert sorted(compiled(base)) == ["drivers/tun.o", "drivers/veth.o"]
    assert compiled(patched) == ["drivers/tun.o"]
    assert base.build_id != patched.build_id
    assert snapshot(tree) == before


@pytest.mark.parametrize("sandbox", [False, True])
@pytest.mark.parametrize("name", ["my cache", "disk:1"])
def test_make_sees_a_plain_path_wherever_the_cache_is(
    tree, progress, tmp_path, monkeypatch, name, sandbox
):
    monkeypatch.setenv("NETVET_CACHE", str(tmp_path / name))
    refusal = "$(if $(word 2,$(subst :, ,$(realpath .))),$(error no spaces or colons))\n"
    (tree / "Makefile").write_text(refusal + MAKEFILE)
    source, config = open_base(str(tree), progress), load_config(host_arch())
    kernel = Builder(source, config, host_arch(), progress, sandbox=sandbox).patched(CHANGED)
    assert b"planted_in_tun" in kernel.image.read_bytes()


def test_a_patch_leaves_nothing_in_the_next_build(builder):
    added = {"drivers/added.c": Blob(b"int planted_file;\n"), "drivers/veth.c": None}
    image = builder().patched(CHANGED | added).image.read_bytes()
    assert b"planted_in_tun" in image and b"planted_file" in image and b"veth" not in image
    image = builder().patched({"README": Blob(b"")}).image.read_bytes()
    assert image == builder().base().image.read_bytes()


def test_an_option_that_a_later_patch_adds_is_not_asked_of_an_earlier_one(tree, progress):
    config = replace(load_config(host_arch()), added={"CONFIG_NEW": "y"})
    builder = Builder(open_base(str(tree), progress), config, host_arch(), progress)
    assert not builder.patched(CHANGED).has("CONFIG_NEW")
    assert builder.patched(CHANGED | {"Kconfig": Blob(b"config NEW\n")}).has("CONFIG_NEW")


def test_a_cached_kernel_needs_no_make(builder, monkeypatch):
    first = builder().patched(CHANGED)
    monkeypatch.setattr(kbuild, "make", None)
    assert builder().patched(CHANGED) == first


def test_source_config_and_toolchain_are_each_in_the_key(builder, tree, tmp_path, monkeypatch):
    fragment = tmp_path / "more.config"
    fragment.write_bytes(b"\xef\xbb\xbfCONFIG_MORE=m\r\n")
    kernels = [builder().base(), builder(fragment).base()]
    assert "CONFIG_MORE=y" in kernels[1].config.read_text()
    (tree / "drivers/veth.c").write_text("int edit;\n")
    kernels.append(builder().base())
    assert compiled(kernels[2]) == ["drivers/veth.o"]
    monkeypatch.setattr(kbuild.Toolchain, "describe", lambda _: "another gcc")
    kernels.append(builder().base())
    assert len({kernel.folder for kernel in kernels}) == 4


def test_moving_between_commits_is_incremental_and_clean(builder, tree):
    old = commit(tree, FILES)
    new = commit(tree, {"drivers/veth.c": "int newer_veth;\n"})
    builder(spec=f"{tree}@{old}").patched(CHANGED)
    kernel = builder(spec=f"{tree}@{new}").base()
    assert b"newer_veth" in kernel.image.read_bytes()
    assert b"planted" not in kernel.image.read_bytes()


def test_a_lost_option_is_named_before_compiling(builder, tmp_path, private_cache):
    fragment = tmp_path / "typo.config"
    fragment.write_text("CONFIG_UNKNOWN_ONE=y\nCONFIG_UNKNOWN_TWO=4\n")
    with pytest.raises(InputError, match=r"loses CONFIG_UNKNOWN_ONE=y .*CONFIG_UNKNOWN_TWO=4"):
        builder(fragment).base()
    assert not list(private_cache.rglob("*.o"))


def test_a_bad_fragment_names_its_line(tmp_path):
    (tmp_path / "bad.config").write_text("# fine\nTUN=y\n")
    with pytest.raises(InputError, match=r"bad\.config:2: "):
        load_config(host_arch(), [tmp_path / "bad.config"])


@pytest.mark.parametrize("arch", [X86_64, ARM64], ids=lambda arch: arch.name)
def test_ipv6_and_a_console_are_asked_for(arch):
    options = load_config(arch).bundled
    assert options["CONFIG_IPV6"] == "y"
    assert any(name.startswith("CONFIG_SERIAL") and name.endswith("CONSOLE") for name in options)


def test_the_first_compiler_error_is_shown_and_the_next_build_works(builder):
    with pytest.raises(kbuild.MakeFailed, match=r"^drivers/tun.c:1:\d+: error: 'first' undeclared"):
        builder().patched({"drivers/tun.c": Blob(b"int a = first;\nint b = second;\n")})
    assert b"planted_in_tun" in builder().patched(CHANGED).image.read_bytes()


def test_a_full_disk_is_the_machines_fault_and_not_the_series(builder):
    full = MAKEFILE.replace("\t@ld -r", "\t@cat Makefile > /dev/full\n\t@ld -r")
    with pytest.raises(MachineError, match="No space left on device"):
        builder().patched({"Makefile": Blob(full.encode())})


def test_an_object_cut_off_by_a_kill_is_not_reused(builder, private_cache):
    base = builder().base()
    [objects] = private_cache.glob("workshops/*/linux/.obj-*")
    (objects / ".unfinished").touch()
    (objects / "drivers/veth.o").write_bytes(b"\x7fELF")
    later = (objects / ".unfinished").stat().st_mtime_ns + 1
    os.utime(objects / "drivers/veth.o", ns=(later, later))
    assert builder().patched({"README": Blob(b"")}).build_id == base.build_id


def test_a_changed_file_that_is_not_compiled_is_named_with_its_option(builder):
    kernel = builder().patched(CHANGED | {"other/other.c": Blob(b"int changed;\n")})
    assert kernel.not_compiled == {"other/other.c": "CONFIG_OTHER"}


@pytest.mark.parametrize(
    ("name", "text"),
    [("piggy.S", '.incbin "payload"\n'), ("piggy.c", 'asm(".incbin \\"payload\\"");\n')],
)
@pytest.mark.parametrize("links", [False, True], ids=["gcc", "ccache as gcc"])
def test_an_embedded_file_is_never_an_earlier_builds(
    builder, tree, tmp_path, monkeypatch, name, text, links
):
    if links:
        (tmp_path / "gcc").symlink_to(shutil.which("ccache"))
        monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    rule = f"$(O)/piggy.o: payload\n\t$(CC) -Wp,-MMD,$@.d -c -o $@ {name}\n"
    write_tree(tree, {"Makefile": f"{MAKEFILE}bzImage Image: $(O)/piggy.o\n{rule}", name: text})
    (tree / "payload").write_text("")
    for payload in (b"first payload", b"other payload"):
        assert payload in builder().patched({"payload": Blob(payload)}).image.read_bytes()
