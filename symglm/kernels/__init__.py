"""Generated modules, as the NumPy side finds and calls them."""
