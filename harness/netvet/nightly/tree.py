"""The moving tree. Every tested commit goes through the mirror, where no forced push removes it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from pydantic import BaseModel, TypeAdapter, ValidationError

from netvet.errors import InputError, MachineError
from netvet.host.paths import user_path
from netvet.host.progress import Progress
from netvet.kernel import git
from netvet.kernel.bases import open_base, split_remote
from netvet.kernel.git import GitTree, Span
from netvet.model.night import Night
from netvet.model.note import Note
from netvet.nightly.settings import Settings
from netvet.series import limits, web

_ENTRY = re.compile(r"((?:https?|git|ssh|file)://\S+) +(\w\S*)")


@dataclass(frozen=True)
class MovingTree:
    where: str
    """`net-next`, `net` or a URL."""
    branch: str
    tip: GitTree
    progress: Progress
    local: Path | None = None
    notes: Sequence[Note] = ()

    @property
    def url(self) -> str:
        return git.NETDEV_TREES.get(self.where, self.where)

    def at(self, commit: str) -> GitTree:
        return git.remote_tree(self.where, commit, self.progress)

    def resolve(self, ref: str) -> str:
        try:
            if self.local:
                ref = git.local_tree(self.local, ref, self.progress).commit
            return self.at(ref).commit
        except InputError:
            raise InputError(f"the reference {ref!r} is no commit of {self.where}") from None

    def span(self, old: str, new: str) -> Span | None:
        """The mirror has it whole until it is trimmed."""
        return git.fetch_span(self.where, self.at(old), self.at(new), self.progress)

    def keep(self, night: Night) -> None:
        """The commits that a later night may go back to, which the remote may have lost by then."""
        commits = [night.commit, night.previous, night.reference]
        commits += [one for each in night.findings for one in (each.good, each.before, each.bad)]
        git.keep_commits(self.tip.git_dir, filter(None, commits))


def fetch_tree(settings: Settings, progress: Progress) -> MovingTree:
    spec, branch = _newest_branch(settings.branches) if settings.branches else (settings.base, None)
    if re.match(r"https?://[^/]*@|\w+://[^/@]*:[^/@]*@", spec):
        raise InputError(
            "the tree's URL holds credentials, which every report would show; "
            "give them to git with a credential helper"
        )
    tree = None if spec.startswith("debian:") else open_base(spec, progress)
    if not isinstance(tree, GitTree):
        raise InputError(f"{spec} is not a git tree; name net-next, net, URL@BRANCH or PATH@BRANCH")
    if remote := split_remote(spec):
        where, ref = remote
        default = "main" if where in git.NETDEV_TREES else "HEAD"
        return MovingTree(where, branch or ref or default, tree, progress)
    folder = Path(tree.info.spec.removesuffix(f"@{tree.commit}"))
    where = f"file://{quote(str(folder))}"
    ref = spec.rpartition("@")[2] if user_path(spec) != folder else "HEAD"
    tip = git.remote_tree(where, tree.commit, progress)
    return MovingTree(where, ref, tip, progress, folder, tree.notes)


class _Branch(BaseModel):
    branch: str
    date: datetime
    url: str


def _newest_branch(source: str) -> tuple[str, str]:
    """From NIPA's list: the base to fetch, and NIPA's name for it."""
    remote = source.startswith(("http://", "https://"))
    try:
        text = web.fetch(source).body if remote else limits.read_file(Path(source))
    except MachineError as error:
        raise MachineError(error.cause) from None
    try:
        branches = TypeAdapter(list[_Branch]).validate_json(text.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError:
        raise InputError(
            f"{source} is not a NIPA branch list: a JSON array of `branch`, `date` and `url`"
        ) from None
    if not branches:
        raise MachineError(f"{source} lists no branch")
    newest = max(branches, key=lambda each: each.date.timestamp())
    if not (entry := _ENTRY.fullmatch(newest.url.strip())):
        raise InputError(f"{source}: the `url` of {newest.branch} is not a git URL and a branch")
    return f"{entry[1]}@{entry[2]}", newest.branch
