"""Intervals, ROC, Bayes, calibration and decision curves: pure functions."""
