"""The study file, the cohort, and the one table reader."""
