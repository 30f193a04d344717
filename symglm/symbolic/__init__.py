"""From a typed density to its exponential-family form."""
