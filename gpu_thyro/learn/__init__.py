"""Fold plans, selection, classifiers, calibration and model files."""
