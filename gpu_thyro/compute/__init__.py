"""The device: probing, arrays, transfers, compiling and launching kernels."""
