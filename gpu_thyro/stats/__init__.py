"""Diagnostic statistics as pure functions: intervals, ROC, calibration and decision curves."""
