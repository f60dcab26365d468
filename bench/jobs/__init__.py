"""Whole jobs: `opkiln.jit` beside NumPy, numexpr, Numba, JAX and torch.compile."""
