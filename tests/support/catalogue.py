"""The shipped shims, as test parameters."""

import pytest

from cudashim.catalogue import shipped

SHIMS = [(shim.name, shim.cuda) for shim in shipped()]
every_shim = pytest.mark.parametrize(("name", "cuda"), SHIMS)


def shim(name, cuda=13):
    return shipped().get(name, cuda)


def manifest(name, cuda):
    return shim(name, cuda).manifest


def soname(name, cuda):
    return shim(name, cuda).soname
