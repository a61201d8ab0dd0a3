"""A memetic genetic algorithm for the patterns that no greedy step leads to, such as parity.

A chromosome is a set of literals of any length. Islands evolve side by side and pass on their
best. Each child is polished by a few steps of the compiled search, which also gives its fitness.
"""

import random
from collections.abc import Callable

from deap import base, tools

from ruleml.engine.search import Found, Literals, PatternSearch
from ruleml.engine.settings import Settings
from ruleml.kernels.patterns import ABOVE, AT_MOST, EQUAL, UNEQUAL

# Evolution ends after this many generations that bring nothing much better.
PATIENCE = 3


class Gain(base.Fitness):
    weights = (1.0,)


class Individual:
    def __init__(self, found: Found) -> None:
        self.literals, self.fitness = found.literals, Gain((round(found.gain, 3),))


class Evolution:
    """Populations that last from one rule to the next. deap selects and keeps the log.

    Variation is our own, because deap's operators draw from the global random state.
    """

    def __init__(
        self,
        search: PatternSearch,
        settings: Settings,
        seed: int,
        logbook: tools.Logbook,
    ) -> None:
        self.search, self.settings, self.logbook = search, settings, logbook
        self.random, index = random.Random(seed), search.binned.index
        bins = index.column_bins.tolist()
        self.columns = list(zip(index.ordered.tolist(), bins, bins[1:], strict=False))
        self.islands: list[list[Individual]] = [[] for _ in range(settings.n_populations)]

    def run(self, polish: Callable[[Literals], Found], target: float, rule: int) -> Literals:
        """The fittest pattern. It stops early on a gain of `target`, or once progress ends."""
        size, record, idle = self.settings.population_size, 0.0, 0
        for generation in range(1, self.settings.n_generations + 1):
            for place, island in enumerate(self.islands):
                if generation == 1:  # the stakes have changed, so the survivors are judged afresh
                    children = [survivor.literals for survivor in island[: size // 2]]
                    children += [self._newcomer() for _ in range(size - len(children))]
                    island.clear()
                else:
                    island.append(self.islands[place - 1][0])
                    children = [self._child(island) for _ in range(size)]
                island += [Individual(polish(child)) for child in children]
                distinct = {individual.literals: individual for individual in island}
                island[:] = tools.selBest(list(distinct.values()), size)
            everyone = [individual for island in self.islands for individual in island]
            best = tools.selBest(everyone, 1)[0]
            gains = [individual.fitness.values[0] for individual in everyone]
            self.logbook.record(
                rule=rule,
                gen=generation,
                max=max(gains),
                avg=sum(gains) / len(gains),
                size=len(best.literals),
            )
            idle = idle + 1 if max(gains) < record + target / 4 else 0
            record = max(record, *gains)
            if record >= target or idle >= PATIENCE:
                break
        return best.literals

    def _newcomer(self) -> Literals:
        return self._tidy([self._literal() for _ in range(self.random.randint(2, 4))])

    def _child(self, island: list[Individual]) -> Literals:
        """Cross two winners of tournaments and add a random literal, or else start afresh."""
        if island[0].fitness.values[0] <= 0 or self.random.random() < 0.5:
            return self._newcomer()
        mother, father = (tools.selBest(self.random.choices(island, k=2), 1)[0] for _ in range(2))
        genes = [gene for gene in mother.literals + father.literals if self.random.random() < 0.5]
        return self._tidy([*genes, self._literal()])

    def _literal(self) -> int:
        """A random literal, or -1 if the draw is of no use."""
        ordered, first, stop = self.random.choice(self.columns)
        if stop - first < 3:  # one value, and the missing one
            return -1
        at = self.random.randrange(first, stop - 1 - ordered)
        level = int(self.search.binned.index.bin_levels[at + 1]) - 1
        tests = (AT_MOST, ABOVE) if ordered else (EQUAL, UNEQUAL)
        return level << 3 | self.random.choice(tests) if self.search.allowed[level] else -1

    def _tidy(self, genes: list[int]) -> Literals:
        """One literal for each column, so that none contradicts another."""
        columns = self.search.binned.index.level_column
        kept = {columns[gene >> 3]: gene for gene in genes if gene >= 0}
        return tuple(kept.values())[-self.search.capacity :]
