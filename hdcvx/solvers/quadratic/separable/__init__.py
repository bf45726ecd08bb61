"""The native solvers for the ℓ1 penalty, with any ridge and bounds, which move one coordinate at a time."""
