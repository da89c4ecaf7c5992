"""Sets of commits as the bits of an integer, so that a split of thousands costs one AND."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_

from netvet.model.ancestry import Ancestry


class Graph:
    def __init__(self, ancestry: Ancestry) -> None:
        self.commits = list(ancestry.parents)
        self.index = {commit: at for at, commit in enumerate(self.commits)}
        self.everything = (1 << len(self.commits)) - 1
        # A straight run of commits shares one set, which keeps a range of 100,000 in memory.
        self._runs: list[tuple[int, int]] = []
        for at, parents in enumerate(ancestry.parents.values()):
            if at and parents == (self.commits[at - 1],):
                self._runs.append(self._runs[-1])
            else:
                self._runs.append((at, self.reach_of_all(parents)))

    def reach(self, commit: str) -> int:
        """The commit and its ancestors, as far as they are in the range."""
        at = self.index.get(commit)
        if at is None:
            return 0
        start, before = self._runs[at]
        return before | (2 << at) - (1 << start)

    def reach_of_all(self, commits: Iterable[str]) -> int:
        return reduce(or_, map(self.reach, commits), 0)

    def holds(self, commits: int, commit: str) -> bool:
        return commit in self.index and bool(commits >> self.index[commit] & 1)

    def members(self, commits: int) -> list[str]:
        """Parents first."""
        return [self.commits[at] for at, bit in enumerate(reversed(f"{commits:b}")) if bit == "1"]

    def telling_apart(self, states: Mapping[str, int]) -> int:
        """The commits that one tree has and another tree of the same state lacks."""
        first: dict[int, str] = {}
        found = 0
        for commit, state in states.items():
            found |= self.reach(commit) ^ self.reach(first.setdefault(state, commit))
        return found
