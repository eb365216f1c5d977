// One library's trampolines, slots and slow path for x86-64. Assembled once per library and form,
// with that library's generated folder on the include path.
#include "symbols.inc"
#include "marks.inc"

// 24 bytes, as cpu.hpp says. The assembler would shorten the last jump, so it is spelt out.
.macro forward
    endbr64
    jmp *(.Lslots + 8 * .Lindex)(%rip)
1:  endbr64
    mov $.Lindex, %r11w
    .byte 0xe9
    .long .Lslow_path - . - 4
.endm

.macro forward_through entry
    endbr64
    jmp *\entry(%rip)
1:  endbr64
    lea \entry(%rip), %r11
    jmp .Lslow_path
.endm

.macro api_function
    endbr64
    lea CUDASHIM_API_TABLE(%rip), %rax
    ret
.endm

#if defined(CUDASHIM_STATIC) && defined(__ELF__)
#define HAS_ENTRIES
#include "arch/static_table.inc"
#else
#include "arch/table.inc"
#endif

    .bss
    .balign 4
.Lfeatures:
    .zero 4

// The state that holds vector arguments: SSE, AVX and the upper halves of zmm0 to zmm15.
#define VECTOR_STATE 0x46
#define VECTOR_AREA 2688

// Onto the stack. Changes %rax, %rcx and %rdx, and leaves in %ebx which way it was done.
.macro save_vectors
    sub $VECTOR_AREA, %rsp
    and $-64, %rsp

    // cpuid traps in a virtual machine, so its answer is kept. No x86-64 CPU answers 0.
    mov .Lfeatures(%rip), %ecx
    test %ecx, %ecx
    jnz 1f
    mov $1, %eax
    cpuid
    mov %ecx, .Lfeatures(%rip)
1:  mov %ecx, %ebx
    and $1 << 27, %ebx  // OSXSAVE
    jz 3f
    xor %edx, %edx  // xsave leaves most of its header alone, and xrstor refuses dirt there.
    mov $8, %ecx
2:  mov %rdx, 504(%rsp, %rcx, 8)
    loop 2b
    mov $VECTOR_STATE, %eax
    xsave (%rsp)
    jmp 4f
3:  fxsave (%rsp)
4:
.endm

.macro restore_vectors
    test %ebx, %ebx
    jz 1f
    mov $VECTOR_STATE, %eax
    xor %edx, %edx
    xrstor (%rsp)
    jmp 2f
1:  fxrstor (%rsp)
2:
.endm

// .Lslow_path asks CUDASHIM_RESOLVE where function number %r11w is (or the entry %r11), and jumps there with the
// caller's registers and stack as they were.
    .text
#ifdef _WIN32
#include "slow_path_windows.inc"
#else
#include "slow_path_system_v.inc"
#endif
