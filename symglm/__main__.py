"""`python -m symglm` is the command line."""

import sys

from symglm.cli import main

if __name__ == "__main__":
    sys.exit(main())
