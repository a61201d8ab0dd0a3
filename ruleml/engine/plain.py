"""Writing a concept with no exceptions as the list of its cases.

Where rules separate two classes exactly, many sums do so equally well, and only the prior would
choose among them. It would write "a or b" as points against "not a and not b", and "a and b" as
two rules that must add up. A reader expects one pure pattern for each case.
"""

import numpy as np

from ruleml.engine.candidates import N_LITERALS
from ruleml.engine.generators.pure import PureGenerator
from ruleml.engine.penalty import plainness
from ruleml.engine.search import PatternSearch
from ruleml.engine.selection import Selector


def prefer_pure_cover(selector: Selector, search: PatternSearch) -> None:
    """Replace rules that make no mistake by one class's pure patterns, if those are no longer."""
    card, loss, first = selector.card, selector.loss, selector.card.first_learned
    n_conditions = card.sizes[:, N_LITERALS].sum()
    if loss.n_outputs > 1 or card.n_fixed or n_conditions < 2:
        return
    if loss.weights @ ((loss.scores[0] > 0) != loss.y_true[0]):
        return

    def is_short(sizes: np.ndarray) -> bool:
        return (
            sizes[:, N_LITERALS].sum() <= n_conditions
            and plainness(selector.gain, sizes, selector.n_columns) > 1
            # Under a limit, the other tests of a chain may have taken the rest of the room.
            and (selector.constraints.max_rules is None or len(sizes) <= card.n_rules)
        )

    # The sum's own strongest rule shows cheaply whether any cover could be short enough.
    if not is_short(card.sizes[first:][card.own_gains[0, first:].argmax(), None]):
        return
    for sign in (1, -1):
        wanted = loss.y_true[0, : loss.n_rows] == (sign > 0)
        if cover := PureGenerator(search, 1.0).exact_cover(wanted, is_short):
            selector.forget()
            selector.resume(cover, np.append(loss.starts, [sign] * len(cover.covers))[None])
            selector.refit()
            selector.end_round()
            return
