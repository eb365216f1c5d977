"""cudashim run --simulate t4 -- python -m pytest"""

import pytest

from cudashim import simulator

if not simulator.is_active():
    pytest.skip("it needs cudashim run --simulate", allow_module_level=True)

from upload import upload


def test_a_failed_copy_leaks_nothing():
    before = simulator.allocations()
    simulator.fail_next("cudaMemcpy", "cudaErrorECCUncorrectable")
    with pytest.raises(RuntimeError):
        upload(b"data")
    assert simulator.allocations() == before
