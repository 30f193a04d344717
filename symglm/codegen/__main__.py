"""Regenerate the shipped modules: `python -m symglm.codegen [module or family ...]`."""

import argparse
from pathlib import Path

from symglm import atomic, definition, generated
from symglm.codegen import generate, shipped


def main() -> None:
    """With no names, write every module and the index, and remove the modules that are no longer shipped."""
    parser = argparse.ArgumentParser(prog="python -m symglm.codegen", description=main.__doc__)
    parser.add_argument("names", nargs="*", help="modules such as poisson_log, or families such as poisson")
    names = set(parser.parse_args().names)
    folder = Path(generated.__file__).parent
    families = [name for name in definition.builtin_names() if not names or any(n.startswith(name) for n in names)]
    modules = [module for family in families for module in shipped.modules_of(family)]
    if unknown := names - {name for module in modules for name in (module.name, module.family)}:
        parser.error(f"not a shipped module or a built-in family: {', '.join(sorted(unknown))}")
    for module in modules:
        if not names or names & {module.name, module.family}:
            print(generate(module.family, folder / f"{module.name}.py", module.spellings[0]), flush=True)
    if not names:
        atomic.write_text(folder / "__init__.py", shipped.index_source(modules))
        for path in folder.glob("*.py"):
            if path.stem not in {"__init__", *(module.name for module in modules)}:
                path.unlink()


if __name__ == "__main__":
    main()
