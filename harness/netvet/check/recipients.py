"""Whether a patch goes to everyone who should see it."""

from collections.abc import Iterable, Iterator

from netvet.check.log import CommitLog, NoHistory
from netvet.check.posting import NEEDS_HISTORY, fixed_id, fixes_tags, trailers
from netvet.check.result import Finding
from netvet.check.steps import Step
from netvet.model.series import Patch
from netvet.series.addresses import addresses

#: get_maintainer names it for every file, and netdev does not ask for it.
OPTIONAL = "linux-kernel@vger.kernel.org"


def cc(step: Step, maintainers: Iterable[str], history: CommitLog) -> Iterator[Finding]:
    patch, addressed = step.patch, bool(step.patch.envelope.recipients)
    covered = _covered(step)
    wanted = list(maintainers)
    for digits in filter(None, map(fixed_id, fixes_tags(patch))):
        try:
            commit = history.find(digits)
        except NoHistory as error:
            message = f"the author of {digits} is unknown, as {error}; {NEEDS_HISTORY}"
            yield Finding(level="not run", message=message)
            continue
        if not commit:
            yield Finding(level="not run", message=f"the author of {digits} is unknown")
            continue
        if addressed and not covered.intersection(addresses(commit.author)):
            message = f"{commit.author} wrote {digits}, which this fixes, and is not in To or Cc"
            yield Finding(level="fail", message=message)
            covered.update(addresses(commit.author))
        wanted += addresses(" ".join([commit.author, *trailers(commit.message, r"[\w-]+-by")]))
    missing = ", ".join(address for address in dict.fromkeys(wanted) if address not in covered)
    if missing:
        lead = "not in To or Cc" if addressed else "it has no To or Cc yet; send it to"
        yield Finding(level="warn", message=f"{lead}: {missing}")


def _covered(step: Step) -> set[str]:
    """Every address of those who get the mail, and of those who have asked for none."""
    covered = {OPTIONAL, *_reached(step.patch)}
    texts = step.after.texts([".mailmap", ".get_maintainer.ignore"])
    covered.update(addresses(texts.get(".get_maintainer.ignore", "")))
    lines = texts.get(".mailmap", "").splitlines()
    aliases = [addresses(line) for line in lines if not line.startswith("#")]
    # Two old addresses are linked only through the current one.
    for _ in range(2):
        covered.update(*(same for same in aliases if covered.intersection(same)))
    return covered


def _reached(patch: Patch) -> tuple[str, ...]:
    people = [*patch.envelope.recipients, patch.envelope.submitter, patch.author]
    if not patch.envelope.sent:  # git send-email will add these.
        people += trailers(patch.message, r"Cc|[\w-]+-by")
    return addresses(" ".join(people))
