"""Prints docs/net.md from signatures and docstrings: python ci/net_reference.py > docs/net.md"""

import ast
import inspect
import pkgutil
from collections.abc import Iterator
from importlib import import_module
from itertools import zip_longest

import netvet.net
from netvet.model import metrics
from netvet.plugin.record import Record
from netvet.vm import errors
from netvet.vm.guest import Guest
from netvet.vm.shell import TIMEOUT, Completed, Job, Shell

OPENING = f"""\
# Reference for scenarios

<!-- Made by `python ci/net_reference.py > docs/net.md`. Edit the docstrings, or that script. -->

This page lists what a scenario is handed and what it can import from `netvet.net`.
[Writing a scenario](writing-scenarios.md) has an example, the fixtures and the markers.

`Tap`, `Veth`, `Dummy` and `VhostTap` are each a [`Link`](#netvetnetlink): they have its methods,
and pktgen sends through any of them. A call shown after `with` is a context manager. Times are in
seconds unless their name says otherwise, and `TIMEOUT` is {TIMEOUT}. A `Word` is a string or a
number, and `cpu` pins a program to that CPU.
"""
#: The objects that a scenario gets without importing them -> their name here, and an introduction
HANDED = {
    Guest: (
        "guest",
        "The `guest` fixture. It is also the first namespace's [`Shell`](#shell).\n"
        "`guest.machine.instrumented` is true on a kernel with KASAN or lockdep, which is slow.",
    ),
    Shell: (
        "shell",
        "One network namespace of a guest. `run` waits for a program, `json` also parses its\n"
        "output, and `read` and `write` act on the guest's files. A command that outlasts its\n"
        "`timeout` is a stall, and a status other than 0 is an error unless `check` is false.",
    ),
    Completed: ("", "What `run`, `wait` and `stop` return."),
    Job: (
        "job",
        "What `start` returns; a `with` block kills it on the way out. `kill` sends a signal,\n"
        "`wait` waits for the end, and `stop` does both. `status` is None while it runs.",
    ),
    Record: ("record", "The `record` fixture. A part is `passed`, `assertion` or `skipped`."),
}
#: Public, but for netvet's own use. A module's function has nothing before its dot.
LEFT_OUT = {
    *("Guest.decoded", "Guest.wait_until_booted", "Guest.close", "Shell.note"),
    *("Shell.channel", "Shell.watch", "Shell.log", "VhostTap.boot", "VhostTap.shut_down"),
    *("Guest.__init__", "Job.__init__", "Record.__init__", "VhostTap.__init__"),
    "VhostRings.__init__",
    *("Link.__init__", ".backpressure_flag", ".documents"),
}


def entry(code: str, text: str | None) -> str:
    return f"- `{code}`" + (f"<br>\n  {' '.join(text.split())}" if text else "")


def call(name: str, node: ast.FunctionDef) -> str:
    node.args.args = [arg for arg in node.args.args if arg.arg != "self"]
    arguments, returns = ast.unparse(node.args), ast.unparse(node.returns).strip("'")
    decorators = [ast.unparse(each) for each in node.decorator_list]
    if "property" in decorators:
        return f"{name}: {returns}"
    start = ""
    if "contextmanager" in decorators:
        start, returns = "with ", returns.removeprefix("Iterator[")[:-1].strip("'")
    return f"{start}{name}({arguments})" + ("" if returns == "None" else f" -> {returns}")


def members(parent: ast.Module | ast.ClassDef, variable: str = "") -> Iterator[str]:
    owner, dot = getattr(parent, "name", ""), f"{variable}." if variable else ""
    special = {"__init__": owner, "__call__": variable}
    for node, following in zip_longest(parent.body, parent.body[1:]):
        if isinstance(node, ast.FunctionDef):
            name, text = node.name, ast.get_docstring(node)
            code = call(special.get(name, dot + name), node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            code = ast.unparse(node)
            name = code.split()[0].rstrip(":")
            text = following.value.value if isinstance(following, ast.Expr) else None
            code = dot + code
        else:
            continue
        if (name in special or not name.startswith("_")) and f"{owner}.{name}" not in LEFT_OUT:
            yield entry(code, text)


def parse(thing: object) -> ast.Module:
    return ast.parse(inspect.getsource(thing))


def classes(module: ast.Module) -> list[ast.ClassDef]:
    return [node for node in module.body if isinstance(node, ast.ClassDef) and node.name[0] != "_"]


def blocks() -> Iterator[str | None]:
    yield OPENING.rstrip()
    yield "## What a scenario is handed"
    for kind, (variable, introduction) in HANDED.items():
        yield from (f"### {kind.__name__}", introduction)
        yield "\n".join(members(parse(kind).body[0], variable))

    yield from (
        "## netvet.model.metrics",
        "`record` takes one of these, or a `Metric` of your own.",
    )
    known = [name for name, value in vars(metrics).items() if isinstance(value, metrics.Metric)]
    yield ", ".join(f"`{name}`" for name in known) + "."
    yield from ("### Metric", "\n".join(members(parse(metrics.Metric).body[0])))

    yield "## netvet.vm.errors"
    yield "Raise one with a message to [end a trial](writing-scenarios.md#how-a-trial-ends)."
    described = [node for node in classes(parse(errors)) if ast.get_docstring(node)]
    yield "\n".join(entry(node.name, ast.get_docstring(node)) for node in described)

    for found in pkgutil.iter_modules(netvet.net.__path__, "netvet.net."):
        module = parse(import_module(found.name))
        yield from (f"## {found.name}", ast.get_docstring(module), "\n".join(members(module)))
        for node in classes(module):
            yield from (f"### {node.name}", ast.get_docstring(node), "\n".join(members(node)))


if __name__ == "__main__":
    print("\n\n".join(filter(None, blocks())))
