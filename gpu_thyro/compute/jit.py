"""How the CPU's loops are compiled: once and cached, and free to run on several threads."""

import numba

compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
