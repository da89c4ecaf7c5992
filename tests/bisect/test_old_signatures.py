"""A bisect that goes on from a journal whose faults are signed by their headlines."""

from netvet.bisect.ends import compare
from netvet.bisect.gauges import FailureGauge
from netvet.model.base import Case
from netvet.model.bisect import Symptom
from netvet.model.plan import Question
from netvet.model.trial import Trial
from splat_texts import OLD_HUNG, fault, hung

GRE, SIT = hung("schedule gre_stop"), hung("schedule sit_stop")


def test_the_hunted_fault_counts_under_either_signature_and_no_other_does():
    symptom = Symptom(kind="kernel-fault", message="", signature=f"guest: {OLD_HUNG}", trace=GRE)
    gauge = FailureGauge(symptom, [])
    assert gauge.tally([fault(GRE, OLD_HUNG), fault(GRE)]) == (2, 2)
    assert gauge.tally([fault(SIT, OLD_HUNG), fault(SIT)]) == (0, 0)


def test_the_ends_boots_add_up():
    good = [Trial(scenario="flood", side="base", round=n, outcome="passed") for n in range(1, 5)]
    bad = [fault(GRE, OLD_HUNG if n < 3 else None, round=n) for n in range(1, 5)]
    symptom = compare(Question((Case(scenario="flood"),)), good + bad).symptom
    assert (symptom.signature, symptom.bad_level) == (fault(GRE).signature, 1)
