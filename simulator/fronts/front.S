// A front: a library under NVIDIA's name, whose functions all lead into the simulator. It has no code
// of its own to start, so it works however early it is called.
#include "front.inc"

#define FUNCTION_SIZE 24  // Of a Function in front.hpp.
#define CUDASHIM_FUNCTION(name) function name;

.macro function name
    .globl \name
    .type \name, %function
\name:
    enter
    .size \name, . - \name
    .set .Lindex, .Lindex + 1
.endm

    .text
    .set .Lindex, 0

// .Ldispatch jumps to the function's handler. If it has none, it calls
// cudashim_simulator_by_rule(function, arguments in registers, arguments on the stack).
#ifdef __x86_64__

.macro enter
    mov $FUNCTION_SIZE * .Lindex, %r11d
    jmp .Ldispatch
.endm

.Ldispatch:
    .cfi_startproc
    add CUDASHIM_TABLE@GOTPCREL(%rip), %r11
    mov (%r11), %r10
    test %r10, %r10
    jz 1f
    jmp *(%r10)
1:
.irp register, r9, r8, rcx, rdx, rsi, rdi, r11
    push %\register
    .cfi_adjust_cfa_offset 8
.endr
    mov %r11, %rdi
    lea 8(%rsp), %rsi
    lea 64(%rsp), %rdx
    call cudashim_simulator_by_rule@PLT
    add $56, %rsp
    .cfi_adjust_cfa_offset -56
    ret
    .cfi_endproc

#else

.macro enter
    mov x9, FUNCTION_SIZE * .Lindex
    b .Ldispatch
.endm

.Ldispatch:
    .cfi_startproc
    adrp x16, :got:CUDASHIM_TABLE
    ldr x16, [x16, :got_lo12:CUDASHIM_TABLE]
    add x9, x9, x16
    ldr x16, [x9]
    cbz x16, 1f
    ldr x16, [x16]
    br x16
1:  stp x29, x30, [sp, -80]!
    .cfi_def_cfa_offset 80
    .cfi_offset x29, -80
    .cfi_offset x30, -72
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    mov x0, x9
    add x1, sp, 16
    add x2, sp, 80
    bl cudashim_simulator_by_rule
    ldp x29, x30, [sp], 80
    .cfi_def_cfa_offset 0
    ret
    .cfi_endproc

#endif

#include "functions.inc"

    .section .note.GNU-stack, "", %progbits
