// One library's trampolines, slots and slow path for aarch64 ELF. Assembled once per library and
// form, with that library's generated folder on the include path.
#include "symbols.inc"
#include "marks.inc"

// 32 bytes, as cpu.hpp says. The load acquires: a thread that sees a bound slot must also see the
// loaded library and the replayed kernels.
.macro forward
    bti c
    adrp x16, .Lslots + 8 * .Lindex
    add x16, x16, :lo12:.Lslots + 8 * .Lindex
    ldar x16, [x16]
    br x16
1:  bti c
    mov w17, .Lindex
    b .Lslow_path
.endm

// The entry goes in x9, since a linker's veneer may change x16 and x17.
.macro forward_through entry
    bti c
    adrp x9, \entry
    add x9, x9, :lo12:\entry
    ldar x16, [x9]
    br x16
1:  bti c
    b .Lslow_path
.endm

.macro api_function
    bti c
    adrp x0, CUDASHIM_API_TABLE
    add x0, x0, :lo12:CUDASHIM_API_TABLE
    ret
.endm

#if defined(CUDASHIM_STATIC) && defined(__ELF__)
#define HAS_ENTRIES
#include "arch/static_table.inc"
#else
#include "arch/table.inc"
#endif

// Every argument register, to or from the frame. x8 points at a large struct's result.
.macro arguments pair, single
    \pair x0, x1, [sp, 16]
    \pair x2, x3, [sp, 32]
    \pair x4, x5, [sp, 48]
    \pair x6, x7, [sp, 64]
    \single x8, [sp, 80]
    \pair q0, q1, [sp, 96]
    \pair q2, q3, [sp, 128]
    \pair q4, q5, [sp, 160]
    \pair q6, q7, [sp, 192]
.endm

// Asks CUDASHIM_RESOLVE where function number w17 is (or the entry x9), and jumps there with the caller's registers
// and stack as they were.
    .type cudashim_slow_path, %function
cudashim_slow_path:
.Lslow_path:
    .cfi_startproc
    paciasp
    .cfi_negate_ra_state
    stp x29, x30, [sp, -224]!
    .cfi_def_cfa_offset 224
    .cfi_offset x29, -224
    .cfi_offset x30, -216
    mov x29, sp
    arguments stp, str

#ifdef HAS_ENTRIES
    mov x0, x9
    bl CUDASHIM_RESOLVE_ENTRY
#else
    mov w0, w17
    bl CUDASHIM_RESOLVE
#endif
    mov x16, x0

    arguments ldp, ldr
    ldp x29, x30, [sp], 224
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    autiasp
    .cfi_negate_ra_state
    br x16
    .cfi_endproc
    .size cudashim_slow_path, . - cudashim_slow_path

    module_marks 0xc0000000, 3  // GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC
