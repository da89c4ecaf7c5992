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
#: With fewer of the expected addresses than this, a missing one fails the patch.
MIN_REACHED = 2


def cc(step: Step, maintainers: Iterable[str], history: CommitLog) -> Iterator[Finding]:
    patch, addressed = step.patch, bool(step.patch.envelope.recipients)
    texts = step.after.texts([".mailmap", ".get_maintainer.ignore"])
    lines = texts.get(".mailmap", "").splitlines()
    aliases = [addresses(line) for line in lines if not line.startswith("#")]
    ignored = addresses(texts.get(".get_maintainer.ignore", ""))
    excused = _with_aliases([OPTIONAL, *ignored], aliases)
    reached = _with_aliases(_reached(patch), aliases) - excused
    covered = reached | excused
    wanted, all_known = list(maintainers), True
    for digits in filter(None, map(fixed_id, fixes_tags(patch))):
        try:
            commit = history.find(digits)
        except NoHistory as error:
            message = f"the author of {digits} is unknown, as {error}; {NEEDS_HISTORY}"
            yield Finding(level="not run", message=message)
            all_known = False
            continue
        if not commit:
            yield Finding(level="not run", message=f"the author of {digits} is unknown")
            all_known = False
            continue
        if addressed and not covered.intersection(addresses(commit.author)):
            message = f"{commit.author} wrote {digits}, which this fixes, and is not in To or Cc"
            yield Finding(level="fail", message=message)
            covered.update(addresses(commit.author))
        wanted += addresses(" ".join([commit.author, *trailers(commit.message, r"[\w-]+-by")]))
    missing = ", ".join(address for address in dict.fromkeys(wanted) if address not in covered)
    if not missing:
        return
    current = {address: same[0] for same in aliases for address in same}
    found = {current.get(address, address) for address in reached.intersection(wanted)}
    # Any recipient may be among the people of a fixed commit that is unknown.
    too_few = addressed and all_known and len(found) < MIN_REACHED
    lead = "not in To or Cc" if addressed else "it has no To or Cc yet; send it to"
    yield Finding(level="fail" if too_few else "warn", message=f"{lead}: {missing}")


def _with_aliases(people: Iterable[str], aliases: list[tuple[str, ...]]) -> set[str]:
    known = set(people)
    # Two old addresses are linked only through the current one.
    for _ in range(2):
        known.update(*(same for same in aliases if known.intersection(same)))
    return known


def _reached(patch: Patch) -> tuple[str, ...]:
    people = [*patch.envelope.recipients, patch.envelope.submitter, patch.author]
    if not patch.envelope.sent:  # git send-email will add these.
        people += trailers(patch.message, r"Cc|[\w-]+-by")
    return addresses(" ".join(people))
