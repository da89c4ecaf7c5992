"""`junit.xml`, for CI systems."""

from collections.abc import Sequence

from junitparser import Error, Failure, JUnitXml, Skipped, TestCase, TestSuite

from netvet.model.result import Result
from netvet.report import phrases
from netvet.report.checks import Check, checks
from netvet.report.text import one_line

_RESULTS = {"fail": Failure, "error": Error, "skip": Skipped}


def render(result: Result, more: Sequence[Check] = ()) -> str:
    suite = TestSuite("netvet")
    suite.timestamp = one_line(result.started)
    for name, value in (("Verdict", result.verdict), *phrases.setting(result)):
        suite.add_property(name.lower(), one_line(value))
    suite.add_testcases([_test_case(check) for check in (*checks(result), *more)])
    document = JUnitXml("netvet")
    document.add_testsuite(suite)
    document.update_statistics()  # type: ignore[no-untyped-call]
    xml = document.tostring().decode()  # type: ignore[no-untyped-call]
    return f'<?xml version="1.0" encoding="utf-8"?>\n{xml}\n'


def _test_case(check: Check) -> TestCase:
    case = TestCase(check.name, classname=f"netvet.{check.group}", time=round(check.seconds, 3))
    if check.status == "pass":
        if output := "\n".join([check.message, *check.detail]).strip():
            case.system_out = output
    else:
        outcome = _RESULTS[check.status](check.message)
        outcome.text = "\n".join(check.detail)
        case.result = [outcome]
    return case
