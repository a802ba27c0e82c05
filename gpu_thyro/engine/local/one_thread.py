"""Keeping BLAS and OpenMP to one thread.

A matrix product's rounding depends on how many threads share it, so every worker has one.
"""

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
"""The environment in which those libraries start with one thread."""
