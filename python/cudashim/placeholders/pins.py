"""What an input comes to: the packages that installing it would bring."""

from dataclasses import dataclass

from packaging.version import Version


@dataclass(frozen=True, order=True)
class Pin:
    name: str  # Canonical.
    version: Version
    is_url: bool = False  # Required by its URL or path, which no other wheel satisfies.
    is_wanted: bool = True  # A lock file also lists what other platforms and extras need.
