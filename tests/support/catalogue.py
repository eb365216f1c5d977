"""The shipped shims, as test parameters."""

import os

import pytest

from cudashim.catalogue import shipped


def built(shims):
    """The names and majors of all, or of the libraries to which a cross build is limited."""
    names = os.environ.get("CUDASHIM_LIBRARIES", "").replace(",", " ").split()
    return [(e.name, e.cuda) for e in shims if not names or e.generation.library in names]


SHIMS = built(shipped())
every_shim = pytest.mark.parametrize(("name", "cuda"), SHIMS)


def shim(name, cuda=13):
    return shipped().get(name, cuda)


def manifest(name, cuda):
    return shim(name, cuda).manifest


def soname(name, cuda):
    return shim(name, cuda).soname
