"""The native solver for the sorted-ℓ1 penalty, which moves clusters of equal magnitude as one."""

from hdcvx.solvers.quadratic.clusters.solver import ClusterSolver

__all__ = ["ClusterSolver"]
