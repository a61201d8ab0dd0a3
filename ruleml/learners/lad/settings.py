"""What a user can ask of a LAD model, apart from any estimator."""

from dataclasses import dataclass


@dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """The parameters of the search. `LADClassifier` describes each one."""

    complexity: float = 1.0
    max_rules: int | None = None
    max_conditions: int | None = None
    min_support: float = 0
    min_purity: float = 0.0
    support_set: bool = False
    max_bins: int = 32
    population_size: int = 12
    n_populations: int = 2
    n_generations: int = 10

    def least_support(self, total: float) -> float:
        """`min_support` as a weight of rows, of which there are `total`."""
        return self.min_support * total if isinstance(self.min_support, float) else self.min_support
