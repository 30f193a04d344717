"""Taking a model or a family elsewhere: a standalone scoring module, and an objective for boosted trees."""

from symglm.export.boosting import Objective
from symglm.export.scoring import scorer

__all__ = ["Objective", "scorer"]
