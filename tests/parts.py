"""Every loss and every penalty, built in or written as docs/architecture.md says, for the shared battery."""

from functools import partial

import cvxpy as cp
import numpy as np

import hdcvx as hd

D = 12
GROUPS = np.array([3, 0, 3, 1, 0, 3, 2, 1, 4, 4, 0, 3])


class Pinball(hd.losses.Loss):
    """It has a kink, so it is left to CVXPY."""

    degree = 1

    def value(self, eta, y):
        return np.maximum(0.7 * (y - eta), -0.3 * (y - eta))

    def residual(self, eta, y):
        return np.where(y > eta, 0.7, -0.3)

    def dual(self, v, y):
        return v * y

    def dual_range(self, y):
        return -0.3, 0.7

    def cvxpy(self, eta, y):
        return cp.maximum(0.7 * (y - eta), -0.3 * (y - eta))


class Expectile(hd.losses.Loss):
    """Smooth, so that it reaches the native solver and the proofs."""

    is_strictly_convex, degree = True, 2

    def curvature(self, eta, y):
        return np.where(y > eta, 1.5, 0.5)

    def value(self, eta, y):
        return self.curvature(eta, y) * (y - eta) ** 2 / 2

    def residual(self, eta, y):
        return self.curvature(eta, y) * (y - eta)

    def dual(self, v, y):
        return v * y - v**2 / np.where(v > 0, 3.0, 1.0)

    def cvxpy(self, eta, y):
        return (y - eta) ** 2 / 4 + cp.pos(y - eta) ** 2 / 2


class Blend(hd.penalties.Norm):
    """‖v‖₁ + ‖v‖₂, with only what is required."""

    def value(self, v):
        return np.abs(v).sum() + np.linalg.norm(v)

    def dual(self, z):
        low, high = 0.0, np.abs(z).max()
        for _ in range(70):
            t = (low + high) / 2
            low, high = (t, high) if np.linalg.norm((np.abs(z) - t).clip(min=0)) > t else (low, t)
        return high

    def prox(self, v, threshold):
        v = v - v.clip(-threshold, threshold)
        return v * max(1 - threshold / (np.linalg.norm(v) or 1), 0)

    def cvxpy(self, v):
        return cp.norm1(v) + cp.norm2(v)


class Graded(hd.penalties.Norm):
    """An ℓ1 norm with weights of its own, which has faces and a margin but cannot restrict itself."""

    def __init__(self, d):
        self.grades = 1 + np.arange(d) / d

    def value(self, v):
        return self.grades @ np.abs(v)

    def dual(self, z):
        return np.abs(z / self.grades).max()

    def prox(self, v, threshold):
        return v - v.clip(-threshold * self.grades, threshold * self.grades)

    def cvxpy(self, v):
        return self.grades @ cp.abs(v)

    def face(self, v):
        entries = np.flatnonzero(v)
        return hd.penalties.Face.on(entries, (self.grades * np.sign(v))[entries])

    def margin(self, v, z, outside):
        return 1 - self.dual(z * outside)


class BlendModel(hd.NormModel):
    def norm(self, d):
        return Blend()


class GradedModel(hd.NormModel):
    def norm(self, d):
        return Graded(d)


LOSSES = {
    "squared": hd.losses.Squared(),
    "logistic": hd.losses.Logistic(),
    "pinball": Pinball(),
    "expectile": Expectile(),
}
MODELS = {
    "lasso": hd.Lasso,
    "elastic net": partial(hd.Lasso, ridge=0.1),
    "slope": hd.Slope,
    "group": partial(hd.GroupLasso, groups=GROUPS),
    "sparse group": partial(hd.GroupLasso, groups=GROUPS, l1_ratio=0.4),
    "blend": BlendModel,
    "graded": GradedModel,
}


def sample(loss, n=40, seed=0):
    """Correlated columns in mixed units, and a response of the kind that the loss takes."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, D)) + 0.4 * rng.standard_normal((n, 1))
    eta = 0.5 + X[:, [0, 2, 3]] @ [1.5, -1.0, 1.0]
    y = eta + rng.logistic(size=n) * (1.0 if loss == "logistic" else 0.4)
    return X * rng.uniform(0.5, 2, D) + 1, 1.0 * (y > 0) if loss == "logistic" else y


def model_for(penalty, loss, X, y, share=0.3, **options):
    """At a share of the level that empties the same model without constraints or bounds."""
    top = hd.lam_max(MODELS[penalty](loss=LOSSES[loss], standardize=options.get("standardize", False)), X, y)
    return MODELS[penalty](share * top, loss=LOSSES[loss], **options)
