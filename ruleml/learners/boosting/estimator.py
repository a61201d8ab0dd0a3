"""The boosting estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from ruleml.data.binning import balanced_mass, bin_table
from ruleml.data.weights import effective_weights
from ruleml.engine.significance import is_beyond_chance
from ruleml.engine.thresholds import varying_labels
from ruleml.learners.arguments import own_random
from ruleml.learners.base import RuleClassifier
from ruleml.learners.boosting.codes import code_words
from ruleml.learners.boosting.models import class_model, label_model
from ruleml.learners.boosting.relevance import relevance
from ruleml.learners.boosting.rounds import Booster, Settings
from ruleml.learners.boosting.stumps import Candidates
from ruleml.learners.no_rules import warn_if_no_rules
from ruleml.learners.running import with_progress
from ruleml.model import RuleModel

_MOST_PASSES = 4


class AdaBoostMHClassifier(RuleClassifier):
    """Confidence-rated boosting of stumps or short patterns, for classes or labels.

    Every (row, label) pair has a weight. Each round picks the one pattern that best splits the
    weights of all labels at once, gives each label the log-odds of its weights on either side, and
    so moves weight to the pairs that are still wrong. Equal patterns merge into one rule, and the
    model adds up the rules that match.

    Plain boosting learns that the signs of one label speak against all the labels never seen
    with it, and then fails on new combinations. Masking makes a stump abstain for those labels.

    The model is larger than LAD's. Rounds are shared, so hundreds of labels need more of them.

    Parameters
    ----------
    n_estimators : int, default=200
        The most rounds, and so the most rules. It stops sooner once no pattern pays its price.
    max_conditions : int, default=1
        The most conditions in a pattern. Stumps, the default, cannot express interactions.
    learning_rate : float, default=0.5
        The part of each round's log-odds that is kept, up to 1.
    smoothing : float, default=0.5
        The weight, in rows, that is added to both sides of each odds.
    min_gain : float, default=0.5
        A pattern abstains for a label unless it saves `min_gain * (1 + ln(labels))` rows' worth of
        loss. Each further condition must save as much again. Higher gives a smaller model.
    masking : "in-round", "multi-pass" or None, default="in-round"
        For label matrices. "in-round" judges every stump by the labels to which it is relevant.
        "multi-pass" boosts up to four times, masking the columns that earlier passes used.
    output_code : int or array of shape (classes, bits), optional
        For one class a row: boost the bits of a code word for each class (AdaBoost.MO). Give the
        number of bits of a random code, or the words as 0 and 1, or as -1 and 1.
    frequency_weights : bool, default=False
        Whether `sample_weight` counts repeated rows. By default it says how much each row matters,
        and its scale changes nothing.
    categorical_features : list of names or positions, optional
        The number-coded categories.
    random_state : int, RandomState or None, default=0
        Only a random output code uses it.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    model_ : RuleModel
    losses_ : ndarray
        The exponential loss after each round: the product of the rounds' Z. It bounds the share of
        training pairs whose score has the wrong sign.
    code_words_ : ndarray of shape (classes, bits)
        For one class a row, the bits that were boosted.

    References
    ----------
    R. E. Schapire and Y. Singer, "Improved Boosting Algorithms Using Confidence-rated
    Predictions", 1999. Masking is our reconstruction of an idea in S. Babkin, "AdaBoost 7:
    multi-class & unseen combinations", 2016.

    Examples
    --------
    Two faults that never occurred together are still recognised together:

    >>> X = Y = [[0, 0], [1, 0], [0, 1]] * 50
    >>> clf = AdaBoostMHClassifier().fit(X, Y)
    >>> [(str(rule.pattern), list(rule.points)) for rule in clf.model_.rules]
    [('x0 > 0', [0]), ('x1 > 0', [1])]
    >>> clf.predict([[1, 1]]).tolist()
    [[1, 1]]
    """

    _takes_labels = True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "n_estimators": [Interval(Integral, 1, None, closed="left")],
        "max_conditions": [Interval(Integral, 1, None, closed="left")],
        "learning_rate": [Interval(Real, 0, 1, closed="right")],
        "smoothing": [Interval(Real, 1e-6, None, closed="left")],
        "min_gain": [Interval(Real, 0, None, closed="left")],
        "masking": [StrOptions({"in-round", "multi-pass"}), None],
        "output_code": [Interval(Integral, 1, None, closed="left"), "array-like", None],
        "frequency_weights": ["boolean"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        max_conditions: int = 1,
        learning_rate: float = 0.5,
        smoothing: float = 0.5,
        min_gain: float = 0.5,
        masking: str | None = "in-round",
        output_code: Any = None,
        frequency_weights: bool = False,
        categorical_features: Any = None,
        random_state: Any = 0,
        verbose: Any = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_conditions = max_conditions
        self.learning_rate = learning_rate
        self.smoothing = smoothing
        self.min_gain = min_gain
        self.masking = masking
        self.output_code = output_code
        self.frequency_weights = frequency_weights
        self.categorical_features = categorical_features
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "AdaBoostMHClassifier":
        """Learn from one class a row, or from a 0/1 matrix of labels."""
        self.model_ = self._learn_model(X, y, sample_weight)
        warn_if_no_rules(self, X, y, sample_weight)
        return self

    def _learn_model(self, X: Any, y: Any, sample_weight: Any) -> RuleModel:
        data = self._learn_training(X, y, sample_weight)
        target, weights = data.target, effective_weights(data.weights, self.frequency_weights)
        candidates = Candidates(bin_table(data.table, balanced_mass(target, weights)), weights)
        if target.multilabel:
            if self.output_code is not None:
                raise ValueError("output_code needs one class a row. Leave it out for labels.")
            self.__dict__.pop("code_words_", None)
            truth = target.matrix.toarray()[:, varying_labels(target)]
            booster = self._boost_labels(candidates, truth, weights)
            model = label_model(booster, data)
        else:
            words = code_words(self.output_code, len(target.classes), own_random(self.random_state))
            booster = self._boost(candidates, words[target.codes], weights)
            model, self.code_words_ = class_model(booster, data, words), words.astype(int)
        self.losses_ = np.array(booster.losses)
        return model

    def _boost_labels(
        self, candidates: Candidates, truth: np.ndarray, weights: np.ndarray
    ) -> Booster:
        if self.masking is None or truth.shape[1] < 2:
            return self._boost(candidates, truth, weights)
        relevant = relevance(candidates, truth, weights)
        if self.masking == "in-round":
            return self._boost(candidates, truth, weights, relevant)
        # A pass masks the columns that those before it used. The last may use no others.
        known = np.zeros((len(candidates), 1), bool)
        for _ in range(_MOST_PASSES - 1):
            booster = self._boost(candidates, truth, weights, relevant | ~known)
            columns = [candidates.column_of(at) for pattern in booster.points for at in pattern]
            used = np.isin(candidates.columns, columns)[:, None]
            if known[used].all():
                return booster
            known |= used
        return self._boost(candidates, truth, weights, relevant & known)

    def _boost(
        self,
        candidates: Candidates,
        truth: np.ndarray,
        weights: np.ndarray,
        relevant: np.ndarray | None = None,
    ) -> Booster:
        if relevant is None:
            relevant = np.ones((len(candidates), truth.shape[1]), bool)
        settings = Settings(self.max_conditions, self.learning_rate, self.smoothing, self.min_gain)
        booster = Booster(candidates, truth, weights, np.ascontiguousarray(relevant), settings)
        # On noise some stump always pays its price, and each round would fit more of the noise.
        rounds = range(self.n_estimators * is_beyond_chance(candidates.p_values(truth, weights)))
        for _ in with_progress(rounds, len(rounds), "Boosting", self.verbose):
            if not booster.boost():
                break
        return booster
