"""Faults that come and go, which the stand-in guests never do."""

from netvet.judge.findings import examine
from netvet.model.base import Case
from netvet.model.night import Finding
from netvet.model.plan import Plan, PlannedCase
from netvet.model.trial import Trial
from netvet.nightly.ledger import Ledger, Match
from splat_texts import OLD_HUNG, fault, hung

CASE = Case(scenario="flood")


def match(against, base, patched, signature="stalled"):
    """Each side's boots: `x` for a stall, `.` for a pass."""
    trials = [
        Trial(
            scenario="flood",
            side=side,
            round=number,
            outcome="stall" if boot == "x" else "passed",
            signature=signature,
        )
        for side, boots in (("base", base), ("patched", patched))
        for number, boot in enumerate(boots, 1)
    ]
    return Match(against, examine(Plan((PlannedCase(CASE, False),)), trials))


def nights(*boots):
    """The statuses after each night."""
    findings, statuses = [], []
    for number, sides in enumerate(boots, 1):
        ledger = Ledger(findings, number, f"c{number}")
        ledger.enter(match(f"c{number - 1}", *sides))
        ledger.close()
        findings = ledger.findings
        statuses.append(" ".join(finding.status for finding in findings))
    return statuses


def test_a_lucky_night_is_no_recovery_and_the_return_is_no_news():
    boots = [("x.x.", ".x.x"), ("x..", "..."), ("....", "x..."), *[("....", "....")] * 10]
    statuses = nights(*boots)
    assert statuses[:5] == ["known"] * 5 and "recovered" in statuses


def test_a_rare_fault_is_unclear_once():
    assert nights(*[("." * 16, "x" + "." * 15)] * 2) == ["unclear", "known"]


def test_a_rare_fault_that_becomes_certain_is_new():
    assert nights(("x...", "..x."), ("." * 6, "x" * 6)) == ["known", "new"]


def test_a_known_fault_excuses_no_other_in_its_case():
    assert nights(("xxx", "xxx"), ("....", "xxxx", "hung"))[1].split()[1:] == ["new"]


def test_a_fault_that_last_night_missed_is_held_against_the_reference():
    ledger = Ledger([], 5, "tonight")
    ledger.enter(match("previous", "xxx", "xxx"))
    assert ledger.wanted("reference") == {"reference": [PlannedCase(CASE, False)]}
    ledger.enter(match("reference", "....", "xxxx"))
    assert [(each.status, each.before) for each in ledger.findings] == [("new", "reference")]


def test_a_fault_stored_under_an_old_signature_stays_known_and_excuses_no_other():
    def tonight(stack):
        stored = Finding(
            kind="kernel-fault",
            status="known",
            cases=(CASE,),
            signature=f"guest: {OLD_HUNG}",
            message="hung",
            trace=hung("schedule gre_stop"),
            since=1,
            bad="c1",
        )
        ledger = Ledger([stored], 2, "c2")
        plan = Plan((PlannedCase(CASE, False),), sides=("base",))
        ledger.enter(Match(None, examine(plan, [fault(hung(stack), side="base")])))
        ledger.close()
        return [(each.status, each.since, each.signature) for each in ledger.findings]

    assert tonight("schedule gre_stop") == [("known", 1, fault(hung("gre_stop")).signature)]
    assert [each[:2] for each in tonight("schedule sit_stop")] == [("known", 1), ("new", 2)]
