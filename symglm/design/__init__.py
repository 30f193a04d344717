"""The rows of a fit, behind one seam: whoever needs them asks for sums."""
