"""The `symglm` command. Each command imports what it works with only when it runs, so that --help is quick."""

from collections.abc import Sequence

from symglm.cli.exits import run

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, on the process's own arguments by default, and return its exit code."""

    def command() -> int:
        from symglm.cli.app import app

        return app(arguments, prog_name="symglm", standalone_mode=False) or 0

    return run(command)
