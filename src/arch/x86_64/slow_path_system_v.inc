// The slow path in the System V calling convention.
    .type cudashim_slow_path, %function
cudashim_slow_path:
.Lslow_path:
    .cfi_startproc
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    push %rbx
    .cfi_offset %rbx, -24
.irp register, rax, rdi, rsi, rdx, rcx, r8, r9, r10
    push %\register
.endr
    save_vectors

#ifdef HAS_ENTRIES
    mov %r11, %rdi
    call CUDASHIM_RESOLVE_ENTRY
#else
    movzwl %r11w, %edi
    call CUDASHIM_RESOLVE
#endif
    mov %rax, %r11

    restore_vectors
    lea -72(%rbp), %rsp
.irp register, r10, r9, r8, rcx, rdx, rsi, rdi, rax, rbx, rbp
    pop %\register
.endr
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbx
    .cfi_restore %rbp
    jmp *%r11
    .cfi_endproc
    .size cudashim_slow_path, . - cudashim_slow_path

    module_marks 0xc0000002, 3  // GNU_PROPERTY_X86_FEATURE_1_AND: IBT and SHSTK
