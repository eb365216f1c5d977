"""The two folders that all others are found from. Quick to import: `import cudashim` needs it."""

import os
import sys

PACKAGE = os.path.dirname(os.path.abspath(__file__))
_CHECKOUT = os.path.dirname(os.path.dirname(PACKAGE))
IS_CHECKOUT = not os.path.isdir(os.path.join(PACKAGE, "templates"))


def _build_of_checkout() -> str:
    """The one that CUDASHIM_BUILD names, else build/, else the one that `pip install -e` made."""
    if named := os.environ.get("CUDASHIM_BUILD"):
        return os.path.abspath(named)
    default = os.path.join(_CHECKOUT, "build")
    folders = (default, *sys.modules["cudashim"].__path__)
    return next((each for each in folders if os.path.isdir(f"{each}/lib/cudashim")), default)


# Holds src/, include/, templates/ and cmake/.
SOURCES = _CHECKOUT if IS_CHECKOUT else PACKAGE
# Holds what CMake builds or installs: lib/ and include/.
PREFIX = _build_of_checkout() if IS_CHECKOUT else PACKAGE
