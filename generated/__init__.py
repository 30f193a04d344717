"""The built-in families as NumPy code, one module for each family and link."""
