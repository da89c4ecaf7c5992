"""Changed code that the config leaves out: the options that let it in, or else the complaint."""

import re
from collections.abc import Iterable, Sequence

from netvet.kernel.config import parse_options
from netvet.model.kernel import Kernel
from netvet.model.series import Unrun
from netvet.reach.tracking import LeftOut

#: An option in an #if that must be on, and not off, for its code to be compiled.
_ASKED_FOR = re.compile(r"(?<!!)(?<!!\s)\b(?:defined|ifdef|IS_ENABLED|IS_BUILTIN)\W*(CONFIG_\w+)")


def wanted_options(
    base: Kernel, patched: Kernel, left_out: Iterable[LeftOut], accepted: Sequence[Unrun]
) -> set[str]:
    excused = {entry.function for entry in accepted}
    blocks = {e.directive for e in left_out if not e.stub and e.place.function not in excused}
    names = {name for directive in blocks for name in _ASKED_FOR.findall(directive)}
    names.update(filter(None, patched.not_compiled.values()), _added_and_off(base, patched))
    return {name for name in names if not patched.has(name)}


def untested(base: Kernel, patched: Kernel) -> list[str]:
    files = [
        f"{path} is changed but not compiled, so it is untested; "
        f"set {option or 'the option that compiles it'} with --kconfig"
        for path, option in patched.not_compiled.items()
    ]
    return files + [
        f"the series adds {name}, which is off, so its code is untested; set it with --kconfig"
        for name in _added_and_off(base, patched)
    ]


def _added_and_off(base: Kernel, patched: Kernel) -> list[str]:
    before, after = (parse_options(k.config.read_text(), "config") for k in (base, patched))
    return [name for name, value in after.items() if value == "n" and name not in before]
