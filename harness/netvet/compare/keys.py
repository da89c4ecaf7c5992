"""Values as the text that goes into the keys of stored nights and interrupted bisects.

The text is a stored format: with one word changed, a history no longer knows its settings and a
bisect loses its journal. The words here stay as they are when a class or a field is renamed.
"""

from dataclasses import replace

from netvet.model.base import Case
from netvet.model.plan import Plan, PlannedCase, Question
from netvet.model.series import Accept, Claim, Envelope, Patch, Series, Unrun

_LATER_CASES = {
    "packet_cost path=shaped",
    "packet_cost path=backlog",
    "veth_drain",
    "veth_tx_timeout",
}


def as_first_released(question: Question) -> Question:
    """What the same -k selected in a bisect that netvet's first release began."""
    return replace(question, cases=tuple(c for c in question.cases if c.label not in _LATER_CASES))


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
    word, fields = _record(value)
    return f"{word}({', '.join(f'{name}={spell(each)}' for name, each in fields.items())})"


def _if_set(**fields: object) -> dict[str, object]:
    """How a field joins the format: where it is not used, the text stays the same."""
    return {name: value for name, value in fields.items() if value}


def _record(value: object) -> tuple[str, dict[str, object]]:
    match value:
        case Case():
            return "Case", {"scenario": value.scenario, "params": value.params}
        case PlannedCase():
            return "PlannedCase", {"case": value.case, "full": value.full}
        case Plan():
            return "Plan", {
                "cases": value.cases,
                "sides": value.sides,
                "claims": value.claims,
                "accepts": value.accepts,
                "rounds": value.rounds,
                "strict": value.strict,
                "faults_only": value.faults_only,
                **_if_set(unrun=value.unrun),
            }
        case Question():
            return "Question", {
                "cases": value.cases,
                "metric": value.metric,
                "failures_only": value.failures_only,
                "either_way": value.either_way,
                "rounds": value.rounds,
            }
        case Claim() | Accept():
            target = {"scenario": value.scenario, "where": value.where, "metric": value.metric}
            ratios = {"ratio_at_most": value.ratio_at_most, "ratio_at_least": value.ratio_at_least}
            if isinstance(value, Accept):
                return "Accept", {**target, **ratios}
            bounds = {"at_most": value.at_most, "at_least": value.at_least}
            return "Claim", {**target, **bounds, **ratios}
        case Unrun():
            return "Unrun", {"function": value.function, "reason": value.reason, "file": value.file}
        case Envelope():
            return "Envelope", {
                "submitter": value.submitter,
                "recipients": value.recipients,
                "sent": value.sent,
            }
        case Patch():
            return "Patch", {
                "subject": value.subject,
                "author": value.author,
                "message": value.message,
                "diff": value.diff,
                "files": value.files,
                "envelope": value.envelope,
            }
        case Series():
            return "Series", {
                "name": value.name,
                "title": value.title,
                "patches": value.patches,
                "version": value.version,
                "base": value.base,
                "base_commit": value.base_commit,
                "tree": value.tree,
                "posted": value.posted,
                "claims": value.claims,
                "accepts": value.accepts,
                "sweeps": value.sweeps,
                "notes": (),  # Like the caveats, they say how it was read, not what is tested.
                "remote": value.remote,
                "cover_letter": value.cover_letter,
                **_if_set(unrun=value.unrun),
            }
    raise TypeError(f"a {type(value).__name__} has no spelling in stored keys")
