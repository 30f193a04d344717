"""Everything that turns a user's data into a Design, and into the Coding that does the same for new rows."""

from typing import TYPE_CHECKING, Any

from symglm.tables.arrays import encode_arrays
from symglm.tables.coding import Coding, Encoded
from symglm.tables.records import coding_from_json

if TYPE_CHECKING:
    from symglm.tables.table import encode_table

__all__ = ["Coding", "Encoded", "coding_from_json", "encode_arrays", "encode_table"]


def __getattr__(name: str) -> Any:
    # Formulas bring in formulaic and pandas, which a fit to arrays does without.
    if name != "encode_table":
        raise AttributeError(f"module 'symglm.tables' has no attribute {name!r}")
    from symglm.tables.table import encode_table

    return encode_table
