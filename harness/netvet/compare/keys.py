"""Values as the text that goes into the keys of stored nights and interrupted bisects.

The text is a stored format: with one word changed, a history no longer knows its settings and a
bisect loses its journal. The words here stay as they are when a class or a field is renamed, so
a renamed field must stay readable under its old name.
"""

import re
from dataclasses import replace

from netvet.kernel.config import Config
from netvet.model.base import Case
from netvet.model.plan import Plan, PlannedCase, Question
from netvet.model.series import Accept, Claim, Envelope, Patch, Series, Unrun

_LATER_CASES = {
    *(f"packet_cost path={path}" for path in ("shaped", "backlog", "redirect", "write")),
    *(f"packet_cost path={path}" for path in ("vhost_rx", "vhost_tx", "veth_tcp", "tap_tcp")),
    *(f"packet_cost path={device}_stopping" for device in ("veth", "tap", "vhost")),
    *(f"packet_sharing path={path}" for path in ("tap", "veth", "vhost")),
    "veth_drain",
    "veth_tx_timeout",
    "races path=veth",
    "races path=tap",
    *(f"sequences area={area}" for area in ("tun", "veth", "vhost", "qdisc")),
}
_LATER_OPTIONS = re.compile(
    r"CONFIG_(NET_SCH_(FQ|CAKE|HTB|PRIO|MQPRIO|INGRESS)|NET_(CLS|ACT)_\w+|VLAN_8021Q"
    r"|TUN_VNET_CROSS_LE|FAULT_INJECTION\w*|FAILSLAB|FAIL_PAGE_ALLOC|MEM_ALLOC_PROFILING\w*"
    r"|(?P<debug>DEBUG_FS\w*))"
)


def as_first_released(question: Question) -> Question:
    """What the same -k selected in a bisect that netvet's first release began."""
    return replace(question, cases=tuple(c for c in question.cases if c.label not in _LATER_CASES))


def first_config(config: Config, profile: str) -> Config:
    """What the first release built. Counts that were taken with it hold for no other."""
    later = filter(None, map(_LATER_OPTIONS.fullmatch, config.bundled))
    added = {each[0] for each in later if not (each["debug"] and profile == "debug")}
    return replace(config, bundled={k: v for k, v in config.bundled.items() if k not in added})


#: Each class's word, and its fields in their stored order.
_RECORDS: dict[type, tuple[str, str]] = {
    Case: ("Case", "scenario params"),
    PlannedCase: ("PlannedCase", "case full"),
    Plan: ("Plan", "cases sides claims accepts rounds strict faults_only unrun"),
    Question: ("Question", "cases metric failures_only either_way rounds"),
    Claim: ("Claim", "scenario where metric at_most at_least ratio_at_most ratio_at_least"),
    Accept: ("Accept", "scenario where metric ratio_at_most ratio_at_least"),
    Unrun: ("Unrun", "function reason file"),
    Envelope: ("Envelope", "submitter recipients sent"),
    Patch: ("Patch", "subject author message diff files envelope"),
    Series: (
        "Series",
        "name title patches version base base_commit tree posted claims accepts sweeps notes "
        "remote cover_letter unrun",
    ),
}
#: How a field joins the format: where it is not used, the text stays the same.
_IF_SET = {"unrun"}


def spell(value: object) -> str:
    match value:
        case None | bool() | int() | float() | str() | bytes():
            return repr(value)
        case tuple():
            return f"({', '.join(map(spell, value))}{',' * (len(value) == 1)})"
        case list():
            return f"[{', '.join(map(spell, value))}]"
        case dict():
            return "{" + ", ".join(f"{spell(k)}: {spell(v)}" for k, v in value.items()) + "}"
        case Series():
            # Like the caveats, the notes say how it was read, not what is tested.
            value = replace(value, notes=())
    for kind, (word, names) in _RECORDS.items():
        if isinstance(value, kind):
            kept = [name for name in names.split() if name not in _IF_SET or getattr(value, name)]
            return f"{word}({', '.join(f'{name}={spell(getattr(value, name))}' for name in kept)})"
    raise TypeError(f"a {type(value).__name__} has no spelling in stored keys")
