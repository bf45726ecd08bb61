"""The square-root Lasso."""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np

from hdcvx.base.arrays import Floats, Mask, norm
from hdcvx.data.dataset import Dataset
from hdcvx.data.evidence import FAILURE_PROBABILITY, Evidence
from hdcvx.data.units import Units
from hdcvx.losses.radial import ResidualNorm
from hdcvx.models.model import PenalisedModel
from hdcvx.penalties.l1 import L1

_NEAR = 0.7  # of the level: a feature with a smaller correlation is in no danger of entering
_BARRED = 2.0  # a level that no correlation can reach
_MOST_TRUSTED, _MOST_ENTRIES = 64, 1 << 22


@dataclass(frozen=True, repr=False, eq=False)
class SqrtLasso(PenalisedModel):
    """Minimise ‖y − b − Xθ‖/√n + lam·Σ wⱼ|θⱼ|. A good lam does not depend on the noise level.

    The dual is to maximise u'y with ‖u‖ ≤ 1/√n, |Xⱼ'u| ≤ lam·wⱼ, and Σu = 0 when there is an intercept.
    The fit's `sigma` is ‖y − b − Xθ‖/√n, and θ is also the Lasso's solution at lam·sigma.

    Attributes:
        lam: The level. By default 1.1·Φ⁻¹(1 − 0.025/d)/√n, which is a level for standardised columns,
            and so sets `standardize`. It also raises the weight of any feature that could enter on the
            strength of a few rows, or of noisy ones. The fit's `model` has the level and the weights.
        weights: The feature weights w. Zero leaves a feature unpenalised.
    """

    def scaled_loss(self, data: Dataset) -> tuple[ResidualNorm, Dataset]:
        return ResidualNorm(data.target, data.units.response), data

    def penalty(self, units: Units, unit: float = 1.0) -> L1:
        return L1(self._level(units, unit), self._scaled_weights(self.weights, units))

    def resolved(self, data: Dataset) -> Self:
        if self.lam is not None:
            return self
        weights = data.units.per_feature(self.weights, 1.0, "weights")
        probability = FAILURE_PROBABILITY / max(int(np.count_nonzero(weights)), 1)
        lam = -1.1 * NormalDist().inv_cdf(probability / 2) / data.design.rows.effective_size**0.5
        loadings = _loadings(data, weights == 0, lam, probability)
        # One level can match the noise in every column's correlation only if all have the same spread.
        model = replace(self, lam=lam, standardize=True)
        return replace(model, weights=weights * loadings) if loadings.max() > 1 else model


def _loadings(data: Dataset, free: Mask, lam: float, probability: float) -> Floats:
    """For each feature, the multiple of lam at which its correlation would pass the test of `Evidence`.

    Features that pass are trusted, a few more each round, and their signal is taken out of the noise.
    """
    design, given, trusted = data.design, np.flatnonzero(free), 0
    most = min(_MOST_TRUSTED, design.rows.effective_size / 4, _MOST_ENTRIES / design.shape[0])
    while True:
        evidence, loadings = Evidence(data, given), np.ones(free.size)
        if (length := norm(evidence.residual)) < 1e-12:
            return loadings
        sizes = np.abs(design.correlate(evidence.residual)) / data.units.penalty_factors(True) / length
        near, passed = np.flatnonzero(sizes > _NEAR * lam), given[:0]
        if design.storage == "sparse" and near.size * design.shape[0] > _MOST_ENTRIES:
            rare = evidence.too_rare(near, sizes[near], probability)
            loadings[near[rare]], near = max(_BARRED / lam, 1.0), near[~rare]
        wanted = max(trusted, 4) if trusted < most else near.size + 1
        for chunk in design.chunks(near[np.argsort(-sizes[near])]):
            strengths = evidence.strengths(chunk, probability)
            loadings[chunk] = np.maximum(1 / np.maximum(strengths / sizes[chunk], 1 / _BARRED) / lam, 1.0)
            loadings[chunk[strengths > 1]] = 1.0
            passed = np.append(passed, chunk[(strengths > 1) & (sizes[chunk] > lam)])[:wanted]
            if passed.size == wanted:
                break
        if not passed.size or trusted >= most:
            return loadings
        given, trusted = np.append(given, passed), trusted + passed.size
