// The slots and the trampolines of functions.inc, the same on every CPU and system (but see
// static_table.inc). The CPU's file
// defines `forward`, which uses .Lslots and .Lindex, and `api_function`.
#define CUDASHIM_FORWARD(name, fallback, release) function name;

// `forward` leaves the label 1 at its entry to the slow path, where the slot points at first.
.macro function name
    .text
    begin_export \name
    forward
    end_export \name
    .data
    .quad 1b
    .set .Lindex, .Lindex + 1
.endm

    .data
    .balign 8
    internal CUDASHIM_TRAMPOLINES, object
    .quad .Ltrampolines, 0
    internal CUDASHIM_SLOTS, object
.Lslots:

    .text
    .balign 32
.Ltrampolines:
    begin_leaves
    .set .Lindex, 0
#include "functions.inc"
    .text
    begin_export CUDASHIM_API
    api_function
    end_export CUDASHIM_API
    end_leaves
