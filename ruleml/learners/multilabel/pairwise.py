"""One member for each pair of labels or classes, and a vote."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from ruleml.data.training import Training
from ruleml.engine.thresholds import threshold_points, varying_labels
from ruleml.learners.multilabel.members import Member, Problem
from ruleml.learners.multilabel.merging import as_score
from ruleml.learners.multilabel.relevance import label_problem
from ruleml.learners.multilabel.transformation import Answers, Transformation, label_outputs
from ruleml.model import (
    Decision,
    Group,
    Helper,
    Link,
    Output,
    Pattern,
    Rule,
    RuleGroup,
    RuleModel,
    ScoreTest,
)
from ruleml.model.decisions import Decider
from ruleml.model.literals import output_text

MOST_LABELS = 500
# A score's scale is such that all its votes span at most about this many units of log-odds.
_WIDEST_LOG_ODDS = 16


@dataclass(eq=False, repr=False)
class Pairwise(Transformation):
    """One member for each pair of labels or classes, fitted on the rows that have just one of them.

    Each member votes for one of its two. Among classes (one-versus-one) the most votes decide.
    Labels use calibrated label ranking: a further member for each label votes between it and
    "none", and a label applies if it has more votes than "none". Its score is that lead.

    Over rule learners the members merge into `model_`: each is a helper score, and a last group
    counts the votes. The members grow with the square of the labels, of which it takes up to 500.
    Probabilities rise with the votes, but are not calibrated.

    It takes the parameters of `BinaryRelevance`, except `threshold`.

    Notes
    -----
    After Fürnkranz, Hüllermeier, Loza Mencía and Brinker, "Multilabel classification via
    calibrated label ranking".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> [member.title for member in Pairwise().fit(X, y).members_]
    ['0 vs 1', '0 vs 2', '1 vs 2']
    """

    _splits_classes: ClassVar[bool] = True
    _combination: ClassVar[str] = "Each member casts one vote, and the votes rank the answers."

    def _problems(self, training: Training) -> Iterator[Problem]:
        target, truth = training.target, training.target.matrix.toarray(order="F")
        names, varying = target.classes, np.flatnonzero(varying_labels(target)).tolist()
        if len(varying) > MOST_LABELS:
            raise ValueError(
                f"Pairwise takes up to {MOST_LABELS} labels or classes, not {len(varying):,}. "
                "Use BinaryRelevance."
            )
        self._varying = varying
        scale = 1 + len(varying) // _WIDEST_LOG_ODDS
        self._outputs = label_outputs(target, Link.SIGMOID, scale)
        for label in varying:
            start = -len(varying) if target.multilabel else 0
            self._outputs[label] = Output(names[label], start, scale)
        for pair in combinations(varying, 2):
            rows = np.flatnonzero(truth[:, pair[0]] != truth[:, pair[1]])
            sides, codes = np.unique(truth[rows, pair[1]], return_inverse=True)
            if len(rows):
                title = " vs ".join(output_text(names[label]) for label in pair)
                yield Problem(
                    title, pair, tuple(names[pair[side]] for side in sides.tolist()), codes, rows
                )
        for label in varying if target.multilabel else ():
            problem = label_problem(target, truth, label)
            yield problem._replace(title=f"{problem.title} vs none")

    def _votes(self, member: Member) -> list[dict[int, int]]:
        """The points, by the label's place, that each of a member's answers brings."""
        if len(member.labels) == 2:
            names = [self._outputs[label].name for label in member.labels]
            return [{member.labels[names.index(answer)]: 1} for answer in member.answers]
        # Scores start as if "none" had won everywhere. Each vote that it loses lifts them all.
        return [{}, {member.labels[0]: 2} | {k: 1 for k in self._varying if k != member.labels[0]}]

    def _decision(self) -> tuple[Decision, Link]:
        return (
            (Decision.THRESHOLD, Link.SIGMOID)
            if self._multilabel
            else (Decision.HIGHEST, Link.SOFTMAX)
        )

    def _combine(self, n_rows: int, chances: Iterable[np.ndarray]) -> Answers:
        scores = np.tile([output.start for output in self._outputs], (n_rows, 1))
        for member, said in zip(self.members_, chances, strict=True):
            winners = said.argmax(axis=1)
            for answer, votes in enumerate(self._votes(member)):
                scores[np.ix_(winners == answer, list(votes))] += np.array([*votes.values()], int)
        decider = Decider(self._outputs, self.classes_.tolist(), *self._decision(), 0)
        return decider.probabilities(scores), scores > 0

    def _merge(self, training: Training) -> RuleModel:
        names, helpers, groups, ballots = training.target.classes, [], list[Group](), []
        for member in self.members_:
            patterns = [Pattern()]
            if member.model:
                helper = Helper(member.title)
                counts = (
                    dict(enumerate(member.answers))
                    if len(member.labels) == 2
                    else {1: names[member.labels[0]]}
                )
                output, own, link = as_score(member.model, helper, counts)
                cut = threshold_points(0.5, link, output.scale)
                patterns = [Pattern([ScoreTest(helper, above, cut)]) for above in (False, True)]
                helpers.append(output)
                groups += own
            for pattern, votes in zip(patterns, self._votes(member), strict=True):
                if votes:
                    ballots.append(Rule(pattern, {names[label]: n for label, n in votes.items()}))
        return self._model(
            training, self._outputs + helpers, [*groups, RuleGroup(ballots)], *self._decision()
        )
