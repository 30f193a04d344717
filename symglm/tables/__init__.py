"""Everything that turns a user's data into a Design, and into the Coding that does the same for new rows."""

from symglm.tables.arrays import encode_arrays
from symglm.tables.coding import Coding, Encoded

__all__ = ["Coding", "Encoded", "encode_arrays"]
