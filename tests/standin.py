"""A stand-in for a kernel tree, which builds in a blink, and ways to make patches for it."""

import difflib
import os
import subprocess

from netvet.model.series import Patch

MAKEFILE = """\
OBJECTS = $(patsubst %.c,$(O)/%.o,$(wildcard drivers/*.c))
allnoconfig:
\tgrep -v CONFIG_UNKNOWN $(O)/$(KCONFIG_ALLCONFIG) > $(O)/.config
olddefconfig:
\tsed -i /CONFIG_UNKNOWN/d $(O)/.config
$(O)/%.o: %.c
\t@echo "  CC      $*.o"; mkdir -p $(@D); $(CC) -c -o $@ $<
\t@echo 'savedcmd_$*.o := gcc -c -o $*.o ../$<' >$(@D)/.$(@F).cmd
bzImage Image: $(OBJECTS)
\t@cd $(O) && rm -f vmlinux.a && ar rcT vmlinux.a $(OBJECTS:$(O)/%=%)
\t@ld -r --build-id -o $(O)/vmlinux $^
\t@mkdir -p $(O)/arch/x86/boot $(O)/arch/arm64/boot $(O)/include/config
\t@cp $(O)/vmlinux $(O)/arch/x86/boot/$@; cp $(O)/vmlinux $(O)/arch/arm64/boot/$@
\t@echo 0.1 > $(O)/include/config/kernel.release
"""
TUN = "".join(f"int tun_{n} = {n};\n" for n in range(1, 41))
FILES = {
    "Makefile": MAKEFILE,
    "Kconfig": "",
    "drivers/tun.c": TUN,
    "drivers/veth.c": "int veth;\n",
    "other/Makefile": "obj-$(CONFIG_OTHER) += module.o\nmodule-y := first.o \\\n\tother.o\n",
    "other/other.c": "int other;\n",
}


def write_tree(folder, files=FILES):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def diff(path, before, after):
    """None stands for a file that is absent."""
    names = [
        "/dev/null" if text is None else f"{side}/{path}"
        for side, text in (("a", before), ("b", after))
    ]
    lines = [(text or "").splitlines(keepends=True) for text in (before, after)]
    return "".join(difflib.unified_diff(*lines, *names))


def patch(path, before, after, subject="a change"):
    return Patch(
        subject, "Author <author@example.org>", "", diff(path, before, after).encode(), (path,)
    )


def git(folder, *args):
    identity = ["-c", "user.name=Author", "-c", "user.email=author@example.org"]
    env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    done = subprocess.run(
        ["git", "-C", folder, *identity, *args], env=env, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def commit(folder, files):
    if not (folder / ".git").exists():
        folder.mkdir(exist_ok=True)
        git(folder, "init", "-q", "-b", "main")
    write_tree(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "a commit")
    return git(folder, "rev-parse", "HEAD")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
