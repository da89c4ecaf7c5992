"""A tree whose vmlinux is a real program. Stepping through it gives a real footprint."""

import ctypes
import io
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from netvet.compare.source import KernelSource
from netvet.host.arch import host_arch
from netvet.host.progress import Progress
from netvet.kernel.build import Builder
from netvet.kernel.config import load_config
from netvet.kernel.tree import Blob, FolderTree
from netvet.model.footprint import Footprint
from netvet.model.trial import Trial
from netvet.reach.tally import tally
from netvet.reach.tracking import track
from standin import MAKEFILE, write_tree

COMPILE = """\
$(O)/%.o: %.c include/ring.h
\t@mkdir -p $(@D); cd $(O) && $(CC) -O2 -fno-pie -fno-stack-protector -c -o $*.o ../$<
\t@printf '%s\\n' 'savedcmd_$*.o := gcc -c -o $*.o ../$<' '  ../include/ring.h \\' >$(@D)/.$(@F).cmd
"""
RULES = MAKEFILE[MAKEFILE.index("$(O)/%.o: %.c") : MAKEFILE.index("bzImage")]
HEADER = """\
#ifndef RING_H
#define RING_H

#define RING_SIZE 16
#define COLD_WEIGHT 3
#define DOUBLE_WEIGHT (2 * COLD_WEIGHT)

struct ring {
\tint head;
\tint tail;
};

struct stats {
\tint errors;
\tint resets;
};

extern volatile int sink;
void note(int value);

static inline int ring_used(struct ring *ring)
{
\treturn ring->head - ring->tail;
}

static inline void ring_unused_helper(void)
{
\tsink = 77;
}

#ifndef CONFIG_TINY
static inline int ring_limit(void)
{
\treturn sink + 40;
}
#else
static inline int ring_limit(void)
{
\treturn 0;
}
#endif

#endif
"""
DRIVER = """\
#include "../include/ring.h"

#define HOT_STEP 5




#define COLD_STEP 9

static struct ring ring;
struct stats stats;

static volatile int cold_budget = 64;

__attribute__((noipa)) int xmit(int len)
{
\tint err;

\t/* The main path */
\tnote(HOT_STEP);
\tring.head = (ring.head + 1) % RING_SIZE;
\tnote(ring_used(&ring) + ring_limit());
\tnote(1);
\tnote(2);
\tif (len > 9000) {
\t\tnote(len + 1);
\t\terr = -22;
\t\tgoto drop;
\t}
\tnote(3);
\tnote(4);
\tnote(5);
\tif (sink == 123456)
\t\tgoto out;
\tnote(6);
\tnote(len +
\t     7);
\tnote(8);
\tnote(9);
#ifdef CONFIG_OFF
\tnote(10);
#endif
out:
\tnote(11);
\treturn 0;
drop:
\tnote(12);
\treturn err;
}

__attribute__((noipa)) void reset(void)
{
\tint unused;
\tint wide;

\tnote(COLD_STEP); /* Nothing calls this */
\tnote(DOUBLE_WEIGHT);
\tnote(cold_budget);
\tnote(20);
\tnote(21);
\twide = sink;
\tnote(wide);
\tstats.resets++;
}

void (*const volatile hooks[])(void) = {
\t0,
};
"""
START = """\
#include "../include/ring.h"

volatile int sink;
int xmit(int len);

__attribute__((noipa)) void note(int value)
{
\tsink = value;
}

void _start(void)
{
\txmit(64);
\t__builtin_trap();
}
"""
FILES = {
    "Makefile": MAKEFILE.replace(RULES, COMPILE).replace("ld -r", "ld -static"),
    "Kconfig": "",
    "scripts/min-tool-version.sh": "llvm)\n\techo 13.0.1\n\t;;\n",
    "include/ring.h": HEADER,
    "drivers/driver.c": DRIVER,
    "drivers/start.c": START,
}
_TRACE_ME, _STEP = 0, 9


def step_through(program, copy):
    """The address of every instruction that it runs, up to its trap."""
    ptrace = ctypes.CDLL(None).ptrace
    copy.write_bytes(program.read_bytes())
    copy.chmod(0o700)
    child = subprocess.Popen([copy], preexec_fn=lambda: ptrace(_TRACE_ME, 0, 0, 0))
    addresses = [0]
    try:
        while os.WIFSTOPPED(os.waitpid(child.pid, 0)[1]):
            address = int(Path(f"/proc/{child.pid}/syscall").read_text().split()[-1], 16)
            if address == addresses[-1]:
                return set(addresses)
            addresses.append(address)
            ptrace(_STEP, child.pid, 0, 0)
        raise AssertionError("the program ended before its trap")
    finally:
        child.kill()
        child.wait()


def overlay_of(edits):
    texts = {}
    for path, old, new in edits:
        text = texts.get(path, FILES[path])
        assert old in text
        texts[path] = text.replace(old, new, 1)
    return {path: Blob(text.encode("latin-1")) for path, text in texts.items()}


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reach")
    return FolderTree(write_tree(folder / "linux", FILES)), folder / "cache"


@pytest.fixture
def refusing(tmp_path, monkeypatch):
    """Makes a program fail when it is given this option."""

    def refusing(name, option):
        script = f"""#!/bin/sh
case " $* " in *" {option} "*) echo "{option}: invalid option" >&2; exit 1 ;; esac
exec {shutil.which(name)} "$@"
"""
        write_tree(tmp_path / "bin", {name: script})
        (tmp_path / "bin" / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")

    return refusing


@pytest.fixture
def llvm():
    return False


@pytest.fixture
def tracked(program, llvm, monkeypatch):
    """Takes (path, old, new) edits. Those `given` are made on both sides."""
    tree, cache = program
    monkeypatch.setenv("NETVET_CACHE", str(cache))
    monkeypatch.delenv("CCACHE_DIR", raising=False)

    def tracked(*edits, given=()):
        config = replace(load_config(host_arch()), llvm=llvm)
        builder = Builder(tree, config, host_arch(), Progress(io.StringIO()))
        sides = {
            "base": KernelSource(tree, builder, overlay_of(given)),
            "patched": KernelSource(tree, builder, overlay_of([*given, *edits])),
        }
        kernels = {side: source.kernel for side, source in sides.items()}
        paths = sorted({path for path, _, _ in edits})
        return kernels, track(kernels, {side: one.read for side, one in sides.items()}, paths)

    return tracked


@pytest.fixture
def reach_of(tracked, tmp_path):
    """Gives the tally of one run of each program."""

    def reach_of(*edits, given=(), entries=(), required=True, obstacle=""):
        kernels, tracking = tracked(*edits, given=given)
        trials = []
        for side, watchlist in tracking.watchlists.items():
            ran = step_through(kernels[side].vmlinux, tmp_path / side) & set(watchlist.addresses)
            footprint = Footprint(obstacle=obstacle) if obstacle else Footprint(frozenset(ran))
            trials.append(
                Trial(scenario="send", side=side, round=1, outcome="passed", footprint=footprint)
            )
        return tally(tracking, trials, entries, required=required)

    return reach_of
