"""From the commits judged so far to the suspects, and to the commits to judge next.

Only verdicts clear a suspect. The states of the files that the build reads merely steer the
search, so a file that they miss costs steps and cannot change the answer.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from netvet.bisect.choice import best_splits
from netvet.bisect.graph import Graph
from netvet.model.ancestry import Ancestry


class Verdict(NamedTuple):
    like: Literal["old", "new"] | None
    """The end that the commit behaves like; None if it was skipped."""
    firm: bool
    """It has the evidence that the answer needs, and not just enough to go on with."""


class Probe(NamedTuple):
    commit: str
    firm: bool


Verdicts = Mapping[str, Verdict]


class Search:
    def __init__(self, ancestry: Ancestry, states: Mapping[str, int] | None = None) -> None:
        self.ancestry = ancestry
        self.graph = Graph(ancestry)
        self._states = states or self.graph.index
        self.relevant = self.graph.everything & ~self.graph.telling_apart(self._states)

    def trusted(self, verdicts: Verdicts) -> tuple[list[str], list[str]]:
        """The old and the new commits that the search relies on, parents first."""
        graph = self.graph
        ordered = sorted(verdicts, key=lambda commit: graph.index.get(commit, -1))
        old = [commit for commit in ordered if verdicts[commit].like == "old"]
        firmly_cleared = graph.reach_of_all(commit for commit in old if verdicts[commit].firm)
        new = [
            commit
            for commit in ordered
            if verdicts[commit].like == "new" and commit in graph.index
            if verdicts[commit].firm or not graph.holds(firmly_cleared, commit)
        ]
        # What came, went and came again is followed to its first coming.
        old = [one for one in old if not any(graph.holds(graph.reach(one), bad) for bad in new)]
        left, agreeing = graph.everything & ~graph.reach_of_all(old), []
        for commit in new:
            # If two branches have a culprit each, one is followed.
            if left & graph.reach(commit):
                left &= graph.reach(commit)
                agreeing.append(commit)
        return old, agreeing

    def suspects(self, verdicts: Verdicts) -> int:
        old, new = self.trusted(verdicts)
        left = self.graph.everything & ~self.graph.reach_of_all(old)
        for commit in new:
            left &= self.graph.reach(commit)
        return left

    def too_early(self, verdicts: Verdicts) -> str | None:
        """An ancestor of the old end that behaves like the new one, which voids the search."""
        outside = (commit for commit in verdicts if commit not in self.graph.index)
        return next((commit for commit in outside if verdicts[commit].like == "new"), None)

    def next(self, verdicts: Verdicts, width: int = 1) -> list[Probe]:
        """Commits that can be judged at once; none when the search is over."""
        if early := self.too_early(verdicts):
            return [] if verdicts[early].firm else [Probe(early, firm=True)]
        if forks := [commit for commit in self.ancestry.forks if commit not in verdicts]:
            return [Probe(commit, firm=False) for commit in forks[:width]]

        suspects = self.suspects(verdicts)
        skipped = [commit for commit, verdict in verdicts.items() if verdict.like is None]
        untried = [commit for commit in self.graph.commits if commit not in verdicts]
        if likely := suspects & self.relevant:
            hopeless = {self._states.get(commit) for commit in skipped}
            untried = [commit for commit in untried if self._states[commit] not in hopeless]
            edges = {*self.graph.members(likely), *self._parents(likely)}
            offers = self._one_of_each_state(untried, likely)
            if found := best_splits(self.graph, likely, offers, skipped, width):
                return [Probe(commit, firm=False) for commit in found]
            offers = {commit: 1.0 for commit in untried if commit in edges}
            if found := best_splits(self.graph, suspects, offers, (), width):
                return [Probe(commit, firm=True) for commit in found]
        if found := best_splits(self.graph, suspects, dict.fromkeys(untried, 1), skipped, width):
            return [Probe(commit, firm=False) for commit in found]
        witnesses = self._witnesses(suspects, verdicts)
        doubted = [one for one in witnesses if one not in verdicts or not verdicts[one].firm]
        return [Probe(commit, firm=True) for commit in doubted[:width]]

    def _one_of_each_state(self, untried: list[str], likely: int) -> dict[str, float]:
        """The parent of a likely commit serves best: it has to be tested if that is the answer."""
        alike: dict[int, list[str]] = {}
        for commit in untried:
            alike.setdefault(self._states[commit], []).append(commit)
        parents = set(self._parents(likely))
        return {
            # A broken build is soon mended, so a state that lasted is the safer bet.
            next((one for one in commits if one in parents), commits[-1]): 1 - 0.3 / len(commits)
            for commits in alike.values()
        }

    def _witnesses(self, suspects: int, verdicts: Verdicts) -> list[str]:
        """The commits on whose verdicts the answer rests."""
        graph = self.graph
        old, new = self.trusted(verdicts)
        found = []
        for parent in self._parents(suspects):
            if not graph.holds(suspects, parent):
                found.append(parent)
                if parent in verdicts and verdicts[parent].like is None:
                    found += [one for one in old if graph.holds(graph.reach(one), parent)][:1]
        if suspects.bit_count() == 1:
            found += graph.members(suspects)
        for at, commit in enumerate(new):
            if not any(graph.holds(graph.reach(commit), earlier) for earlier in new[:at]):
                found.append(commit)
        return list(dict.fromkeys(found))

    def _parents(self, commits: int) -> list[str]:
        parents = self.ancestry.parents
        return [parent for commit in self.graph.members(commits) for parent in parents[commit]]
