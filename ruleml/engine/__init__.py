"""Fits rules to a loss. It knows no estimator."""
