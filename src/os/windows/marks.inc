// Assembler macros for what COFF says about a shim and its symbols. A DLL's exports are in its .def.

.macro begin_export name
    .globl \name
    .def \name; .scl 2; .type 32; .endef
\name:
.endm

.macro end_export name
.endm

.macro internal name, type
    .globl \name
\name:
.endm

// Code without unwind data is taken to leave the stack alone.
.macro begin_leaves
.endm

.macro end_leaves
.endm

.macro module_marks
    .section shimrec, "dr"
    .asciz CUDASHIM_RECORD_MARK
    .ascii CUDASHIM_RECORD
    .asciz CUDASHIM_FORM

#ifndef CUDASHIM_STATIC
    // What makes a file a shim, whatever it is renamed to: a section of this name.
    .section cudashim, "dr"
    .globl cudashim_mark
cudashim_mark:
    .long 1
#endif
.endm
