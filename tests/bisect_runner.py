"""A lab whose guests are made up: a kernel does what the words in its source say."""

import hashlib
import re
import shutil
import threading
from contextlib import contextmanager

from netvet.host.arch import host_arch
from netvet.kernel.build import Builder
from netvet.kernel.kbuild import MakeFailed
from netvet.model.kernel import Kernel
from netvet.model.metrics import INSTRUCTIONS_PER_PACKET, RECEIVED_PPS
from netvet.model.result import HostInfo
from netvet.model.trial import Sample, Trial
from standin import FILES

VETH, HIDDEN = "drivers/veth.c", "drivers/hidden.c"
#: Records what it compiles as kbuild does, except for one file.
MAKEFILE = FILES["Makefile"].replace(
    "-c -o $@ $<\n", "-c -o $@ $<\n\t@echo 'source := ../$<' | sed /hidden/d > $(@D)/.$(@F).cmd\n"
)
TREE = FILES | {"Makefile": MAKEFILE, HIDDEN: "int hidden;\n"}


def source(*words, path=VETH):
    """`stall`, `warn`, `noboot`, `cost_N`, `tapcost_N`, `slow_N`; `error_X` does not compile."""
    lines = [
        f"#error {w}\n" if w.startswith("error_") else f'char does_{w}[] = "{w}";\n' for w in words
    ]
    return {path: "".join(lines)}


class QuickBuilds:
    """The source for a kernel."""

    def __init__(self, tree, folder):
        self._tree, self._folder = tree, folder

    def base(self):
        return self.patched({})

    def patched(self, overlay):
        image = b"".join((overlay.get(p) or self._tree.read(p)).data for p in (VETH, HIDDEN))
        if errors := re.findall(r"#error (\w+)", image.decode()):
            raise MakeFailed("".join(f"../{VETH}:{len(image)}:2: error: {e}\n" for e in errors))
        folder = self._folder / self._tree.info.commit
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "image").write_bytes(image)
        (folder / "build.log").touch()
        shutil.copy(shutil.which("true"), folder / "vmlinux")
        return Kernel(folder, "0.1", hashlib.sha1(image).hexdigest(), "none", {})

    def inputs(self):
        return frozenset([VETH])


class MadeUpRunner:
    accel = "tcg"
    notes = ()
    host = HostInfo(system="Linux", arch="x86_64", cpu="A CPU", cores=2, qemu="none")

    def __init__(self, folder, progress, *, compiles=False, width=1):
        self.width = width
        self._folder, self._progress, self._compiles = folder, progress, compiles
        self.built = []
        self.boots = []
        """The build id of each."""
        self.threads = set()
        self.before_round = lambda: None

    def builds(self, tree, config, *, sandbox=False):
        self.built.append(tree.info.commit)
        if self._compiles:
            return Builder(tree, config, host_arch(), self._progress)
        return QuickBuilds(tree, self._folder)

    @contextmanager
    def rounds(self, suite, subjects, out, logs="logs"):
        self.threads.add(threading.current_thread())
        yield _Rounds(self, subjects)


class _Rounds:
    def __init__(self, runner, subjects):
        self.accel, self.host = runner.accel, runner.host
        self._runner, self._subjects = runner, subjects
        # From one stand to the next the machine's speed changes more than any commit's.
        self._speed = 5.0 ** (len(runner.boots) % 3)

    def run_round(self, cases, number, spared=()):
        self._runner.before_round()
        self._runner.boots += [subject.kernel.build_id for subject in self._subjects]
        return [self._trial(case, one, number) for one in self._subjects for case in cases]

    def _trial(self, case, subject, number):
        # Once each, as the debug information repeats the symbols' names.
        words = {w.decode() for w in re.findall(rb"does_(\w+)", subject.kernel.image.read_bytes())}
        where = {**dict(case), "side": subject.side, "round": number}
        for word, outcome in (("noboot", "kernel-fault"), ("warn", "kernel-fault"), ("stall",) * 2):
            if word in words:
                told = {"signature": word, "message": f"<{word}>", "booted": word != "noboot"}
                return Trial(**where, outcome=outcome, **told)

        def total(name):
            return sum(int(w.split("_")[1]) for w in words if w.startswith(f"{name}_"))

        if case.scenario == "packet_cost":
            extra = total("tapcost" if case.params["path"] == "tap" else "cost")
            sample = Sample(metric=INSTRUCTIONS_PER_PACKET, value=3000 + extra)
        else:
            sample = Sample(metric=RECEIVED_PPS, value=1e5 * self._speed / (total("slow") or 1))
        return Trial(**where, outcome="passed", samples=(sample,))
