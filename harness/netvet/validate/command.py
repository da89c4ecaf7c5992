"""`netvet run`: a series in, a verdict out."""

from functools import partial
from pathlib import Path

from netvet.compare.prepare import load_stack
from netvet.errors import InputError
from netvet.host.arch import arch_named
from netvet.host.progress import Progress
from netvet.host.results import results_folder, withdraw_verdict
from netvet.model.request import RunRequest
from netvet.model.result import Result
from netvet.report.store import write_reports
from netvet.validate import thorough
from netvet.validate.comparison import open_comparison


def validate(request: RunRequest, progress: Progress) -> tuple[Result, Path]:
    """Also returns the folder that holds the reports and logs."""
    withdraw_verdict(request.out)
    refuse_contradictions(request)
    stack = load_stack(request.kernels, progress)
    open_stage = partial(open_comparison, stack=stack, progress=progress)
    first = thorough.first_stage(request) if request.thorough else request
    with open_stage(first) as comparison, results_folder(request.out) as out:
        result = comparison.run(out)
        if request.thorough:
            open_stage = partial(open_stage, tree=comparison.prepared.base.tree)
            result = thorough.later_stages(request, result, open_stage, out, progress)
        write_reports(result, out)
    return result, out


def refuse_contradictions(request: RunRequest) -> None:
    if request.inspection and not request.expression:
        raise InputError("--pcap and --trace need --case or -k, to say what to look at")
    given = {
        "--pcap": request.inspection.pcap,
        "--trace": request.inspection.trace,
        "--thorough": request.thorough,
        "--quick": request.quick,
        "--against": request.against,
        "--each-patch": request.each_patch,
        "--selftests": request.selftests,
        "--no-series": not request.kernels.series,
        "--profile debug": request.kernels.profile == "debug",
        "another --arch": arch_named(request.kernels.arch).foreign,
        "--vm virtme-ng": request.kernels.vm == "virtme-ng",
    }
    for option, others in {
        "--thorough": (
            "--pcap",
            "--trace",
            "--quick",
            "--against",
            "--no-series",
            "--profile debug",
        ),
        "another --arch": ("--thorough", "--selftests"),
        "--against": ("--each-patch", "--no-series"),
        "--quick": ("--selftests", "--profile debug", "--vm virtme-ng"),
    }.items():
        if given[option] and (other := next(filter(given.get, others), None)):
            raise InputError(f"{option} cannot go with {other}")
