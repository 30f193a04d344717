"""A family as its user sees it."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from symglm.families import record as records

if TYPE_CHECKING:
    from symglm.verify import Report


class Family:
    """A density and its form."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.definition, self.form = records.from_record(record)
        self._text = json.dumps(record, sort_keys=True)
        self.name = self.definition.name

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Family":
        return cls(record)

    def to_record(self) -> dict[str, Any]:
        return json.loads(self._text)
