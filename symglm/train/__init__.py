"""From a design and a kernel to coefficients."""
