"""`python -m anfora`, which is the same as the command `anfora`."""

import sys

from .commands import main

if __name__ == "__main__":
    sys.exit(main())
