"""Functions whose text is copied into the generated modules that call them. They import only NumPy and SciPy."""
