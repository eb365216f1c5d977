"""The shipped shims, as test parameters."""

import pytest

from cudashim.catalogue.description import shipped, shipped_named
from cudashim.catalogue.manifest import shipped_manifest

SHIMS = [
    (description.name, cuda) for description in shipped().values() for cuda in description.builds
]
every_shim = pytest.mark.parametrize(("name", "cuda"), SHIMS)


def manifest(name, cuda):
    return shipped_manifest(shipped_named(name), cuda)


def soname(name, cuda):
    return shipped_named(name).builds[cuda].soname
