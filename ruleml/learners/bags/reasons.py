"""The regions and instances behind a prediction, whatever classifier made it.

The training bags suggest regions, and the classifier judges them: a region's effect is how far
the prediction falls when the bag's instances in that region are taken out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ruleml.data.bags import Bags
from ruleml.data.table import Table
from ruleml.data.target import Label
from ruleml.learners.bags.profile import Profile
from ruleml.learners.bags.regions import Regions
from ruleml.model import Pattern, Presence, Reason
from ruleml.model.literals import output_text, percent_text

_SHORTLIST = 150
_MOST_TRIALS = 24
_MOST_REASONS = 4
_MOST_LISTED_INSTANCES = 8
# A lesser reason needs this part of the first one's effect.
_LEAST_EFFECT = 1 / 3


class Trial(NamedTuple):
    region: int
    members: np.ndarray  # a flag for each instance
    without: float | None = None  # the support for the class once they are gone


@dataclass(frozen=True)
class Inquiry:
    """Why one bag has one class or label. `support` gives the classifier's figure for it."""

    instances: Table
    amounts: np.ndarray  # the encoded bag
    regions: Regions
    profile: Profile
    output: int
    name: Label
    support: Callable[[Bags], np.ndarray]
    measure: str  # what that figure is: "probability" or "score"
    shares: bool

    def reasons(self, now: float) -> list[Reason]:
        """Regions that hold instances, the strongest first, and one that tellingly does not."""
        correlations = self.profile.correlations(self.output)
        excess = (self.amounts - self.profile.mean) / self.profile.deviation
        # A region speaks for the class when it is fuller, or emptier, in the way that goes with it.
        voice = correlations * np.abs(correlations) * np.clip(excess, -1, 1)
        held = np.where((self.amounts > 0) & (excess > 0), voice, 0)
        lacked = np.where(self.amounts == 0, voice, 0)
        trials = self._trials(_best(held, _SHORTLIST))
        found = list(self._decisive(trials, now)) or trials[:1]
        reasons = [self._reason(trial, now) for trial in found]
        for region in _best(lacked, 1):
            if lacked[region] > held.max() / 2:
                absence = self._reason(Trial(region, np.zeros(0, bool)), now)
                reasons.insert(0 if lacked[region] > 2 * held.max() else len(reasons), absence)
        return reasons

    def _trials(self, regions: Sequence[int]) -> list[Trial]:
        """For each different set of instances, its most telling region."""
        sets: dict[bytes, Trial] = {}
        members = self.regions.members(self.instances, regions) if regions else ()
        for region, flags in zip(regions, members, strict=True):
            sets.setdefault(flags.tobytes(), Trial(region, flags))
        trials = list(sets.values())[:_MOST_TRIALS]
        rests = {i: np.flatnonzero(~t.members) for i, t in enumerate(trials) if not t.members.all()}
        if rests:
            starts = np.cumsum([0, *map(len, rests.values())])
            supports = self.support(Bags(self.instances.take(np.hstack([*rests.values()])), starts))
            for i, without in zip(rests, supports.tolist(), strict=True):
                trials[i] = trials[i]._replace(without=without)
        return trials

    def _decisive(self, trials: list[Trial], now: float) -> Iterator[Trial]:
        """Those with the most effect for their size, each about instances not yet named."""
        effects = [0 if trial.without is None else now - trial.without for trial in trials]
        ranks = np.array(effects) / np.sqrt([trial.members.sum() for trial in trials])
        named = np.zeros(self.instances.n_rows, bool)
        chosen = 0
        for index in _best(ranks, len(trials)):
            members = trials[index].members
            if ranks[index] < _LEAST_EFFECT * ranks.max() or chosen == _MOST_REASONS:
                return
            if not (members & named).any():
                named |= members
                chosen += 1
                yield trials[index]

    def _reason(self, trial: Trial, now: float) -> Reason:
        places, name = np.flatnonzero(trial.members).tolist(), output_text(self.name)
        pattern, several = self.regions.pattern(trial.region), len(places) > 1
        if pattern is None:
            region = f"cluster {trial.region}"
            claim = f"{'are' if several else 'is'} in {region}"
        else:
            region = str(self._plain(pattern) or "any values")
            claim = f"{'have' if several else 'has'} {region}"
        inside, outside = self.profile.means(self.output, trial.region)
        amount = percent_text if self.shares else "{:.3g}".format
        lines = [
            f"{_subject(places)} {claim}",
            f"Mean {'share' if self.shares else 'count'} in training bags: {amount(inside)} for "
            f"{name}, {amount(outside)} for the others; here {amount(self.amounts[trial.region])}.",
        ]
        facts = {"feature": trial.region, "region": region, "for": self.name}
        facts |= {"amount": self.amounts[trial.region], "class_mean": inside, "other_mean": outside}
        if trial.without is not None:
            facts["effect"] = now - trial.without
            lines.append(
                f"Without {'them' if several else 'it'}, the {self.measure} of {name} goes from "
                f"{now:.2f} to {trial.without:.2f}."
            )
        return Reason("\n".join(lines), instances=places, facts=facts)

    def _plain(self, pattern: Pattern) -> Pattern:
        """Without "or missing" where this bag has no gap, since it then makes no difference."""
        index = self.instances.schema.index
        return Pattern(
            condition
            if isinstance(condition, Presence)
            or np.isnan(self.instances.values(index[condition.column])).any()
            else replace(condition, or_missing=False)
            for condition in pattern.column_conditions()
        )


def _best(scores: np.ndarray, most: int) -> list[int]:
    """The places of the highest scores above 0. A tie goes to the first, so to the outer region."""
    places = np.flatnonzero(scores > 0)
    return places[np.argsort(-scores[places], kind="stable")[:most]].tolist()


def _subject(places: list[int]) -> str:
    if len(places) < 2:
        return f"Instance {places[0]}" if places else "No instance"
    listed = ", ".join(map(str, places[:_MOST_LISTED_INSTANCES]))
    more = len(places) - _MOST_LISTED_INSTANCES
    return f"Instances {listed}" + (f" and {more:,} more" if more > 0 else "")
