"""Compiling CUDA source with no GPU, and executing it on the host behind a stand-in for CuPy."""
