"""The properties as a test in a user's own suite."""

from collections.abc import Callable
from typing import Any

from symglm.testing.catalog import OF_ANY_FUNCTIONS, OF_GENERATED_MODULES
from symglm.testing.runner import check


def properties(target: Any = None, link: Any = None, **options: Any) -> Callable[[str], None]:
    """A pytest test with a case for each property: `test_mine = properties("my_family.toml")`.

    It takes what `check` takes. Nothing is derived until the tests run. A property that does not apply is skipped.
    """
    import pytest

    handwritten = any(options.get(name) is not None for name in ("loss", "family", "support"))
    only = options.pop("only", None) or list(OF_ANY_FUNCTIONS | ({} if handwritten else OF_GENERATED_MODULES))

    @pytest.mark.parametrize("name", [only] if isinstance(only, str) else only)
    def test(name: str) -> None:
        result = check(target, link, only=name, **options)
        if result.checks[name].status == "unavailable":
            pytest.skip(result.checks[name].detail)
        if not result.ok:
            pytest.fail(str(result), pytrace=False)

    return test
