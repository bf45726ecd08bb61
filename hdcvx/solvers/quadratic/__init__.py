"""Subsolvers for least squares. Every other native solver comes down to these."""
