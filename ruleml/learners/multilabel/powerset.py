"""Members whose classes are sets of labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import comb
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval

from ruleml.data.target import Target
from ruleml.data.training import Training
from ruleml.engine.thresholds import varying_labels
from ruleml.learners.arguments import own_random
from ruleml.learners.multilabel.members import Member, Problem
from ruleml.learners.multilabel.transformation import Answers, Transformation
from ruleml.model import RuleModel
from ruleml.model.literals import output_text

_COUNT = Interval(Integral, 1, None, closed="left")
_THRESHOLD = Interval(Real, 0, 1, closed="neither")
# As in a bootstrap sample.
_ENSEMBLE_SHARE = 0.63


def _set_problem(
    title: str,
    target: Target,
    labels: Sequence[int],
    flags: np.ndarray,
    rows: np.ndarray | None = None,
) -> Problem:
    """Which set of `labels` a row has. `flags` has a column for each of them."""
    sets, codes = np.unique(flags, axis=0, return_inverse=True)
    names = [target.classes[label] for label in labels]
    answers = tuple(tuple(names[at] for at in np.flatnonzero(members)) for members in sets)
    return Problem(title, tuple(labels), answers, codes.ravel(), rows)


@dataclass(eq=False, repr=False)
class LabelPowerset(Transformation):
    """One member, whose classes are the sets of labels that occur in training.

    It learns which labels go together, and never predicts a set that it has not seen. A label's
    probability is the sum of those of its sets. With many rare sets, use `PrunedSets` or `RAkEL`.
    Over a rule learner it has a `model_`, whose rules give points to sets.

    It takes the parameters of `BinaryRelevance`, except `threshold`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"wind": range(100)})
    >>> Y = pd.DataFrame({"sail": X["wind"] > 20, "warn": X["wind"] > 70})
    >>> LabelPowerset().fit(X, Y).members_[0].answers
    ((), ('sail',), ('sail', 'warn'))
    """

    _combination: ClassVar[str] = "The likeliest set of labels applies."

    def _problems(self, training: Training) -> Iterator[Problem]:
        target = training.target
        yield _set_problem(
            "all labels", target, range(len(target.classes)), target.matrix.toarray()
        )

    def _merge(self, training: Training) -> RuleModel | None:
        return self._only_model(training)

    def _combine(self, n_rows: int, chances: Iterable[np.ndarray]) -> Answers:
        (said,), sets = chances, self._label_sets(self.members_[0])
        return said @ sets, sets[said.argmax(axis=1)]

    def _label_sets(self, member: Member) -> np.ndarray:
        """An (answers, the member's labels) matrix of flags."""
        names = self.classes_[list(member.labels)].tolist()
        return np.array([[name in answer for name in names] for answer in member.answers])  # type: ignore[operator]

    def _average(self, n_rows: int, chances: Iterable[np.ndarray], threshold: float) -> Answers:
        """Each label's mean probability over the members that are about it."""
        sums, counts = np.zeros((n_rows, len(self.classes_))), np.zeros(len(self.classes_))
        for member, said in zip(self.members_, chances, strict=True):
            sums[:, member.labels] += said @ self._label_sets(member)
            counts[list(member.labels)] += 1
        sums /= np.maximum(counts, 1)
        return sums, sums > threshold


@dataclass(kw_only=True, eq=False, repr=False)
class PrunedSets(LabelPowerset):
    """Label powerset on the frequent sets only.

    A row whose set is rare is replaced by copies with its largest frequent subsets, and is left
    out if it has none. One member gives a `model_` over a rule learner. An ensemble averages each
    label's probability, so it can predict new sets, and explains by its members.

    It takes the parameters of `LabelPowerset`, and these.

    Parameters
    ----------
    min_count : int, default=3
        The fewest rows with which a set is frequent. If none is, all are kept. Only frequency
        weights make a row count as several.
    max_subsets : int, default=2
        The most subsets that stand in for a rare set: the largest, and then the most frequent.
    n_estimators : int, default=1
        Above 1, each member is fitted on a random 63% of the rows.
    threshold : float, default=0.5
        In an ensemble, a label applies above this mean probability.
    random_state : int, RandomState or None, default=0

    Notes
    -----
    After Read, Pfahringer and Holmes, "Multi-label classification using ensembles of pruned sets".

    Examples
    --------
    >>> X, Y = [[0], [1]] * 5 + [[2]], [[1, 0], [0, 1]] * 5 + [[1, 1]]
    >>> PrunedSets().fit(X, Y).members_[0].answers
    ((1,), (0,))
    """

    min_count: int = 3
    max_subsets: int = 2
    n_estimators: int = 1
    threshold: float = 0.5
    random_state: Any = 0

    _combination: ClassVar[str] = "The members' probabilities for the sets decide the labels."
    _parameter_constraints: ClassVar[dict[str, Any]] = Transformation._parameter_constraints | {
        "min_count": [_COUNT],
        "max_subsets": [Interval(Integral, 0, None, closed="left")],
        "n_estimators": [_COUNT],
        "threshold": [_THRESHOLD],
        "random_state": ["random_state"],
    }

    def _problems(self, training: Training) -> Iterator[Problem]:
        target, weights = training.target, training.weights
        truth, random = target.matrix.toarray(), own_random(self.random_state)
        for number in range(1, self.n_estimators + 1):
            title, rows = "all labels", np.arange(len(truth))
            if self.n_estimators > 1:
                size = round(_ENSEMBLE_SHARE * len(rows))
                title, rows = f"sample {number}", np.sort(random.permutation(rows)[:size])
            copies, flags = self._pruned(truth[rows], weights[rows])
            yield _set_problem(title, target, range(len(target.classes)), flags, rows[copies])

    def _pruned(self, truth: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that stay, some more than once, and the labels that each then has."""
        sets, codes = np.unique(truth, axis=0, return_inverse=True)
        totals = np.bincount(codes.ravel(), weights)
        counts = totals if self.frequency_weights else np.bincount(codes.ravel())
        is_frequent = counts >= self.min_count if counts.max() >= self.min_count else counts > 0
        ranked = np.lexsort((-totals, -sets.sum(axis=1)))
        ranked = ranked[(is_frequent & sets.any(axis=1))[ranked]]
        stand_ins = [
            [code]
            if is_frequent[code]
            else ranked[(sets[ranked] <= own).all(axis=1)][: self.max_subsets]
            for code, own in enumerate(sets)
        ]
        pairs = [(row, new) for row, code in enumerate(codes.ravel()) for new in stand_ins[code]]
        rows, new_codes = np.transpose(pairs)
        return rows, sets[new_codes]

    def _merge(self, training: Training) -> RuleModel | None:
        return self._only_model(training) if len(self.members_) == 1 else None

    def _combine(self, n_rows: int, chances: Iterable[np.ndarray]) -> Answers:
        if len(self.members_) == 1:
            return super()._combine(n_rows, chances)
        return self._average(n_rows, chances, self.threshold)


@dataclass(kw_only=True, eq=False, repr=False)
class RAkEL(LabelPowerset):
    """Random k-labelsets: label powerset on small random groups of the labels, averaged.

    The groups are distinct, and every label is in about equally many. A label's probability is
    the mean over its groups, where the paper counts their votes. It explains by its members.

    It takes the parameters of `LabelPowerset`, and these.

    Parameters
    ----------
    n_labels : int, default=3
        The labels in a group: the k of the name.
    n_estimators : int, optional
        The number of groups, if there are so many. By default twice the number of labels. It must
        be enough to hold every label.
    disjoint : bool, default=False
        Put each label in exactly one group, which fixes their number.
    threshold : float, default=0.5
        A label applies above this mean probability.
    random_state : int, RandomState or None, default=0

    Notes
    -----
    After Tsoumakas, Katakis and Vlahavas, "Random k-labelsets for multilabel classification".

    Examples
    --------
    >>> from sklearn.datasets import make_multilabel_classification
    >>> X, Y = make_multilabel_classification(n_classes=6, random_state=0)
    >>> members = RAkEL(disjoint=True).fit(X, Y).members_
    >>> sorted(label for member in members for label in member.labels)
    [0, 1, 2, 3, 4, 5]
    """

    n_labels: int = 3
    n_estimators: int | None = None
    disjoint: bool = False
    threshold: float = 0.5
    random_state: Any = 0

    _combination: ClassVar[str] = "A label's probability is the mean over the members that have it."
    _parameter_constraints: ClassVar[dict[str, Any]] = Transformation._parameter_constraints | {
        "n_labels": [_COUNT],
        "n_estimators": [_COUNT, None],
        "disjoint": ["boolean"],
        "threshold": [_THRESHOLD],
        "random_state": ["random_state"],
    }

    def _problems(self, training: Training) -> Iterator[Problem]:
        target, truth = training.target, training.target.matrix.toarray()
        varying = np.flatnonzero(varying_labels(target))
        for group in self._groups(len(varying)) if len(varying) else ():
            labels = varying[list(group)].tolist()
            title = output_text(tuple(target.classes[label] for label in labels))
            yield _set_problem(title, target, labels, truth[:, labels])

    def _groups(self, n_labels: int) -> list[tuple[int, ...]]:
        """Deal shuffled labels into groups, again and again, until there are enough."""
        size, random = min(self.n_labels, n_labels), own_random(self.random_state)
        fewest = -(-n_labels // size)
        if self.disjoint and self.n_estimators is not None:
            raise ValueError(
                "With disjoint=True, n_labels fixes the number of groups. Leave n_estimators out."
            )
        wanted = fewest if self.disjoint else self.n_estimators or 2 * n_labels
        if wanted < fewest:
            raise ValueError(
                f"{wanted} groups of {size} cannot hold all {n_labels} labels. "
                f"Raise n_estimators to {fewest} or more."
            )
        groups: dict[tuple[int, ...], None] = {}
        while len(groups) < (wanted if self.disjoint else min(wanted, comb(n_labels, size))):
            deck = random.permutation(n_labels).tolist()
            deck += [] if self.disjoint else deck[: fewest * size - n_labels]
            groups |= {
                tuple(sorted(deck[at : at + size])): None for at in range(0, len(deck), size)
            }
        return list(groups)[:wanted]

    def _merge(self, training: Training) -> None:
        return None

    def _combine(self, n_rows: int, chances: Iterable[np.ndarray]) -> Answers:
        return self._average(n_rows, chances, self.threshold)
