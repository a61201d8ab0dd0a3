"""How full each region was in the training bags, class by class."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array


class Profile(NamedTuple):
    """Weighted moments of the encoded bags."""

    mean: np.ndarray  # by region
    deviation: np.ndarray  # by region; infinite where it never varies
    priors: np.ndarray  # by class or label
    covariances: np.ndarray  # (classes, regions)

    @classmethod
    def of(cls, encoded: csr_array, truth: np.ndarray, weights: np.ndarray) -> "Profile":
        """`truth` is a (bags, classes) matrix of 0 and 1."""
        shares = weights / weights.sum()
        priors, mean = shares @ truth, shares @ encoded
        squares = csr_array((encoded.data**2, encoded.indices, encoded.indptr), encoded.shape)
        variance = shares @ squares - mean**2
        deviation = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, np.inf))
        covariances = encoded.T @ (shares[:, None] * (truth - priors))
        return cls(mean, deviation, priors, covariances.T.astype(np.float32))

    def correlations(self, output: int) -> np.ndarray:
        """Of each region with one class."""
        prior = self.priors[output]
        return self.covariances[output] / self.deviation / np.sqrt(prior * (1 - prior) + 1e-12)

    def means(self, output: int, region: int) -> tuple[float, float]:
        """A region's mean in the bags of one class, and in the others."""
        prior, covariance = self.priors[output], self.covariances[output, region]
        inside, outside = self.mean[region] + covariance / np.array([prior, prior - 1])
        noise = 1e-5 * self.mean[region]  # of single precision
        return float(inside * (inside > noise)), float(outside * (outside > noise))
