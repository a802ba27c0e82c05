"""Intervals, ROC curves and diagnostic accuracy: pure functions."""
