"""Which measurements, squares and interactions best predict the progress of diabetes? With proof."""

from sklearn.datasets import load_diabetes
from sklearn.preprocessing import PolynomialFeatures

import hdcvx as hd

measurements, progress = load_diabetes(return_X_y=True, as_frame=True)
X = PolynomialFeatures(2, include_bias=False).set_output(transform="pandas").fit_transform(measurements)
X = X.drop(columns="sex^2")  # sex has two values, so its square says nothing new

print(f"The best subset of each size, among {X.shape[1]} features:")
path = hd.path(hd.BestSubset(), X, progress, ks=range(1, 9))
print(path)

print("\nThe one that the default rule chooses, and its closest rival:")
fit = path.best()
print(fit)
print(f"The runner-up's objective is higher by {fit.runner_up.objective / fit.objective - 1:.2%}.")

print("\nThe best three features to add to age and sex:")
print(hd.solve(hd.BestSubset(3, include=["age", "sex"]), X, progress))
