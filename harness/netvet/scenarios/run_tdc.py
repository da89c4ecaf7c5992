"""Runs in the guest, in tdc's folder: the cases of a JSON file or a folder, with KTAP as output.

tdc gets one case at a time, because it skips all that follow a case whose set-up fails, and
runs none if one wants a module that is missing. The guest has no netvet to import.
"""

from __future__ import annotations

import importlib
import importlib.util
import io
import json
import re
import subprocess
import sys
import tempfile
import traceback
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any

_NETDEVSIM = Path("/sys/bus/netdevsim")
_NEW_DEVICE = re.compile(r'echo "\d+ 1(?: (\d+))?" > /sys/bus/netdevsim/new_device')
_RESULT = re.compile(r"^(ok|not ok) 1 .*?( # skipped.*)?$", re.MULTILINE)


def main(path: Path) -> int:
    files = sorted(path.rglob("*.json")) if path.is_dir() else [path]
    cases = [case for file in files for case in json.loads(file.read_bytes())]
    sys.path.insert(0, str(Path.cwd()))
    tdc = importlib.import_module("tdc")
    _wait_for_devices()
    print(f"KTAP version 1\n1..{len(cases)}", flush=True)
    failed = False
    for number, case in enumerate(cases, 1):
        if "scapyPlugin" in str(case.get("plugins")) and not importlib.util.find_spec("scapy"):
            word, directive = "ok", " # SKIP it needs python3-scapy"
        else:
            output = _run(tdc, case if _NETDEVSIM.exists() else _on_a_dummy(case))
            found = _RESULT.search(output)
            word, directive = (found[1], found[2] or "") if found else ("not ok", "")
            if word != "ok":
                failed = True
                print("\n".join(f"# {line}" for line in output.splitlines() if line.strip()))
        name = " ".join(case["name"].replace("#", "").split())
        # What writes past sys.stdout, as scapy does, may have left a line unfinished.
        print(f"\n{word} {number} {case['id']} - {name}{directive}", flush=True)
    return int(failed) if cases else 4


def _wait_for_devices() -> None:
    """tdc's plugin starts a case while `ip` is still making its devices, and gives up if the
    kernel lacks one kind of them, such as ifb, which few cases use."""
    plugin = importlib.import_module("plugin-lib.nsPlugin")
    if not hasattr(plugin.SubPlugin, "_exec_cmd_batched"):
        return

    def batch(self: Any, stage: str, commands: list[str]) -> None:
        ip = [self.args.NAMES["IP"], "-force", "-batch", "-"]
        subprocess.run(ip, input="\n".join([*commands, ""]), text=True, capture_output=True)

    vars(plugin)["netlink"] = False
    plugin.SubPlugin._exec_cmd_batched = batch
    plugin.SubPlugin._exec_cmd = lambda self, stage, command: batch(self, stage, [command])
    plugin.SubPlugin._proc_check = lambda self: None


def _on_a_dummy(case: dict[str, Any]) -> dict[str, Any]:
    """The cases of mq and its like want netdevsim only as a device with so many queues."""

    def replaced(command: Any) -> Any:
        if found := _NEW_DEVICE.fullmatch(str(command)):
            return f"$IP link add $ETH numtxqueues {found[1] or 1} type dummy"
        return "$IP link del $ETH" if f"{_NETDEVSIM}/del_device" in str(command) else command

    return {**case, **{step: list(map(replaced, case[step])) for step in ("setup", "teardown")}}


def _run(tdc: Any, case: dict[str, Any]) -> str:
    """What tdc prints for one case."""
    names, output = dict(tdc.NAMES), io.StringIO()
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump([case], file)
        file.flush()
        sys.argv = ["tdc.py", "-f", file.name]
        with redirect_stdout(output), redirect_stderr(output), suppress(SystemExit):
            try:
                tdc.main()
            except Exception:
                traceback.print_exc()
    # A case that ends early leaves its own names there, and its netdevsim device.
    tdc.NAMES.clear()
    tdc.NAMES.update(names)
    for device in _NETDEVSIM.glob("devices/netdevsim*"):
        (_NETDEVSIM / "del_device").write_text(device.name[len("netdevsim") :])
    return output.getvalue()


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
