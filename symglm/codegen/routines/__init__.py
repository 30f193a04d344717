"""Functions whose text is copied into the generated modules that call them. They use only NumPy and each other."""
