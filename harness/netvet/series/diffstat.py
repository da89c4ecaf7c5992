"""The diffstat above a diff. Nothing else shows that a patch was cut off between two hunks."""

import re

from netvet.errors import InputError
from netvet.series.diff import RESEND, Diff
from netvet.series.diffpaths import show, unquote
from netvet.series.hunks import read_hunks

SUMMARY = re.compile(
    rb"^ (\d{1,6}) files? changed(?:, (\d{1,9}) insertions?\(\+\))?(?:, (\d{1,9}) deletions?)?",
    re.M,
)
#: A long path is shown as `.../its/end`.
ENTRY = re.compile(rb"^ (?:\.\.\.)?(\S[^|\n]{0,500}?) {1,200}\| +(?:\d|Bin)", re.M)
MAX_NAMED = 5


def check_whole(above: bytes, diff: Diff) -> None:
    """Refuses a diff that has less than the last diffstat in the text above it counts."""
    summaries = list(SUMMARY.finditer(above))
    if not summaries:
        return
    files, insertions, deletions = (int(count) for count in summaries[-1].groups(b"0"))
    hunks = read_hunks(diff.text)
    added, removed = (sum(len(hunk.marked(mark)) for hunk in hunks) for mark in (b"+", b"-"))
    names = [show(unquote(name)) for name in ENTRY.findall(above, 0, summaries[-1].start())]
    # A rename has two names, so its files are counted by their headers.
    if files > (len(re.findall(rb"(?m)^diff --git ", diff.text)) or len(diff.files)):
        names = [name.rpartition(" => ")[2].rpartition("}")[2] or name for name in names[-files:]]
        absent = [name for name in names if not any(path.endswith(name) for path in diff.files)]
        lack = f"it lacks {', '.join(absent[:MAX_NAMED]) or f'some of the {files} files'}"
    elif (insertions > added or deletions > removed) and b"\n@@@ " not in diff.text:
        lack = f"it has +{added} and -{removed} lines of +{insertions} and -{deletions}"
    else:
        return
    raise InputError(
        f"the diff is shorter than its diffstat: {lack}. {RESEND}. "
        "If you cut the diff on purpose, remove the diffstat too"
    )
