"""Making a selftest's boots comparable: it need not print the same cases in each.

A name may hold a counter, a failure may be worded otherwise than its success, and some checks
print nothing unless they fail.
"""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from netvet.model.base import PART
from netvet.model.trial import Outcome, Trial
from netvet.scenarios.selftest import STATUS

#: The count of a repeated name, what mktemp makes, and numbers that are no part of a word.
_REPEAT = re.compile(r" \(\d+\)$")
_VARYING = re.compile(
    r"(?<=tmp\.)\w{10}\b|(?<=\w-)(?=[a-z]*[A-Z\d])[A-Za-z\d]{6}\b"
    r"|(?<!\w)(?:0x[\da-f]+|[a-f]*\d[\da-f]*(?:\.\d+)?)"
)
#: The facts of a case of which a boot said nothing.
_SILENT = {"printed": False}


@dataclass(eq=False)
class _Boot:
    """One run of one test."""

    whole: Trial | None = None
    cases: list[Trial] = field(default_factory=list)

    def named(self, *outcomes: str) -> set[str]:
        return {_name(case) for case in self.cases if case.outcome in outcomes}

    @property
    def troubles(self) -> set[str]:
        return self.named("assertion", "skipped")


def line_up(trials: Sequence[Trial]) -> list[Trial]:
    """All of a run's trials, with one label for each case. Its own result may be among them."""
    others = []
    tests: dict[object, dict[tuple[int, str], _Boot]] = {}
    for trial in trials:
        if trial.scenario != "selftest":
            others.append(trial)
        elif trial.facts != _SILENT:
            boots = tests.setdefault(trial.params.get("test"), {})
            boot = boots.setdefault((trial.round, trial.side), _Boot())
            if PART in trial.params:
                boot.cases.append(trial)
            else:
                boot.whole = trial
    for boots in tests.values():
        _rename([boots[key] for key in sorted(boots, key=lambda key: key[::-1])])
        silent = _silent_passes(list(boots.values()))
        for (number, side), boot in boots.items():
            if side == "patched" and (base := boots.get((number, "base"))):
                _compare_status(base, boot)
                silent += _out_of_reach(base, boot)
            others += filter(None, [boot.whole, *boot.cases])
        others += silent
    return sorted(others, key=lambda trial: trial.round) if tests else others


def _name(case: Trial) -> str:
    return str(case.params[PART])


def _shape(case: Trial) -> str:
    return _VARYING.sub("#", _REPEAT.sub("", _name(case)))


def _rename(boots: Sequence[_Boot]) -> None:
    """Each case gets the name that it has in the first of the boots to print it."""
    models: list[_Boot] = []
    for boot in boots:
        names: dict[str, str] = {}
        for model in models:
            _match(boot.cases, model.cases, names)
        taken = set(names.values())
        new = [_name(case) for case in boot.cases if _name(case) not in names]
        for name in new:
            names[name] = name
            while names[name] in taken:
                names[name] += "'"
            taken.add(names[name])
        boot.cases = [
            case.model_copy(update={"params": {**case.params, PART: names[_name(case)]}})
            for case in boot.cases
        ]
        if new:
            models.append(boot)


def _match(cases: Sequence[Trial], model: Sequence[Trial], names: dict[str, str]) -> None:
    """Adds to `names` the model's name for each case that is one of the model's."""

    def pairs(
        key: Callable[[Trial], Hashable], model_key: Callable[[Trial], Hashable]
    ) -> Iterator[list[tuple[Trial, Trial]]]:
        """Those left over with one key, in their order, if both have equally many."""
        taken = set(names.values())
        groups: dict[Hashable, tuple[list[Trial], list[Trial]]] = {}
        for case in cases:
            if _name(case) not in names:
                groups.setdefault(key(case), ([], []))[0].append(case)
        for case in model:
            if _name(case) not in taken:
                groups.setdefault(model_key(case), ([], []))[1].append(case)
        for own, theirs in groups.values():
            if len(own) == len(theirs):
                yield list(zip(own, theirs, strict=True))

    # A counter can by chance take the value of its neighbour, so an equal name comes second.
    for group in pairs(_shape, _shape):
        if {_name(own) for own, _ in group} != {_name(theirs) for _, theirs in group}:
            names.update((_name(own), _name(theirs)) for own, theirs in group)
    for key in (_name, _shape):
        for group in pairs(key, key):
            names.update((_name(own), _name(theirs)) for own, theirs in group)
    # Other words in the same place are the same case only if they tell of another outcome.
    places = _places(cases, names), _places(model, {name: name for name in names.values()})
    for group in pairs(lambda case: places[0][_name(case)], lambda case: places[1][_name(case)]):
        names.update((_name(a), _name(b)) for a, b in group if a.outcome != b.outcome)


def _places(cases: Sequence[Trial], matched: dict[str, str]) -> dict[str, str]:
    """For each case, the last matched one up to it."""
    last = ""
    return {_name(case): (last := matched.get(_name(case), last)) for case in cases}


def _silent_passes(boots: Sequence[_Boot]) -> list[Trial]:
    """A boot that ran through without some complaint has passed that check."""
    passing = {name for boot in boots for name in boot.named("passed")}
    found: dict[tuple[_Boot, str], Trial] = {}
    for loud in boots:
        troubles = loud.troubles
        for quiet in boots if troubles - passing else ():
            whole, own = quiet.whole, quiet.troubles
            # A trouble of its own may have kept it from getting that far.
            if whole and whole.outcome == "passed" and own <= troubles:
                for name in sorted(troubles - passing - own):
                    found[quiet, name] = _unprinted(whole, name, "passed")
    return list(found.values())


def _out_of_reach(base: _Boot, patched: _Boot) -> list[Trial]:
    """A series that mends a test lets it get to cases that the base never sees."""
    if not base.whole or (base.whole.outcome == "passed" and base.troubles <= patched.troubles):
        return []
    gained = patched.named("passed") - set(map(_name, base.cases))
    return [_unprinted(base.whole, name, "skipped") for name in sorted(gained)]


def _unprinted(whole: Trial, name: str, outcome: Outcome) -> Trial:
    kept = whole.model_dump(include={"scenario", "side", "round", "log"})
    return Trial(**kept, params={**whole.params, PART: name}, outcome=outcome, facts=_SILENT)


def _compare_status(base: _Boot, patched: _Boot) -> None:
    """A case that fails on both kernels does not account for an exit status that differs."""
    if not (base.whole and patched.whole and patched.whole.outcome == "passed"):
        return
    before, after = (whole.facts.get(STATUS) for whole in (base.whole, patched.whole))
    if base.whole.outcome != "passed" or after in (0, before):
        return
    failed, failing = base.named("assertion"), patched.named("assertion")
    if patched.troubles - base.troubles or failing - failed or (before and failing < failed):
        return
    how = f"it ended with status {after}"
    patched.whole = patched.whole.model_copy(
        update={"outcome": "assertion", "message": f"{how}, not {before}", "signature": how}
    )
