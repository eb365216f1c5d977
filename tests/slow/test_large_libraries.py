"""The libraries that are too large for CI, behind their shims."""

import pytest

from cudashim.catalogue import shapes, shipped
from cudashim_tools import refresh
from support import build, catalogue, elf, nvidia


def real(name, cuda):
    source = nvidia.newest(name, cuda)
    return next(
        nvidia.fetch(source.packages[0], f"*/{source.shim.soname}").rglob(source.shim.soname)
    )


@pytest.mark.parametrize(("name", "cuda"), catalogue.SHIMS)
def test_a_drop_in_has_every_c_function_of_the_newest_real_library(name, cuda):
    shim = catalogue.shim(name, cuda)
    with nvidia.lock():
        exports = refresh.exports_of(nvidia.newest(name, cuda), "x86_64")
    if exports is None:
        assert shim.generation.is_driver, "only the driver's libraries have no package"
        return
    private = shim.generation.private_functions
    theirs = {each for each in exports.functions if not shapes.matches(each, private)}
    assert theirs <= elf.symbols(shim.file("dropin")).keys()


CONSTANTS = r"""
#include <stdio.h>
#include <string.h>
extern void* const CUTENSOR_COMPUTE_DESC_32F;
extern void* const CUTENSOR_COMPUTE_DESC_9X16BF;
int cutensorCreate(void**);
int main(void) {
  void* const constants[] = {CUTENSOR_COMPUTE_DESC_32F, CUTENSOR_COMPUTE_DESC_9X16BF};
  for (int i = 0; i < 2; ++i) printf("%d\n", constants[i] ? *(int*)constants[i] : -1);
  void* handle;
  printf("%d\n", cutensorCreate(&handle));
}
"""


def test_cutensors_constants_and_its_code_without_a_driver_are_the_real_ones(machine, form):
    library = real("cutensor", 13)
    path = f"{library.parent}:{nvidia.library('cublasLt').parent}"
    flags = [library, "-Wl,--allow-shlib-undefined"]
    direct = machine.output(build.compile_c(CONSTANTS, *flags), LD_LIBRARY_PATH=path)
    assert "-1" not in direct
    program = build.compile_c(CONSTANTS, *build.link(form, "cutensor"))
    assert machine.output(program, CUDASHIM_PATH=path) == direct
    assert machine.output(program) == ["-1", "-1", direct[-1]]


DESCRIBES = r"""
#include <stdio.h>
int cudnnCreate(void**), cudnnCreateTensorDescriptor(void**), cudnnCreateConvolutionDescriptor(void**);
int cudnnCreateRNNDescriptor(void**);
int main(void) {
  void* o;
  printf("%d %d\n", cudnnCreateTensorDescriptor(&o), cudnnCreateConvolutionDescriptor(&o));
  printf("%d %d\n", cudnnCreateRNNDescriptor(&o), cudnnCreate(&o));
}
"""


@pytest.mark.parametrize("name", ["cudnn8", "cudnn"])
def test_the_whole_real_cudnn_works_behind_the_drop_ins_of_all_its_parts(machine, name):
    front = real(name, 12)
    parts = [each.name for each in shipped() if (each.generation.part_of, each.cuda) == (name, 12)]
    nvidia.fetch(nvidia.newest(name, 12).packages[0], "*/libcudnn*")
    nvidia.fetch(nvidia.newest("cublas", 12).packages[0], "*/libcublas*")
    path = f"{front.parent}:{real('cublas', 12).parent}"
    direct = machine.output(build.compile_c(DESCRIBES, front), LD_LIBRARY_PATH=path)
    assert direct[0] == "0 0"
    program = build.compile_c(DESCRIBES, *build.link("dropin", name, *parts, cuda=12))
    assert machine.output(program, CUDASHIM_PATH=path) == direct
