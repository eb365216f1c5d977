// The slow path in the Windows calling convention.
    .def cudashim_slow_path; .scl 3; .type 32; .endef
    .seh_proc cudashim_slow_path
cudashim_slow_path:
.Lslow_path:
    push %rbp
    .seh_pushreg %rbp
    push %rbx
    .seh_pushreg %rbx
    sub $48, %rsp
    .seh_stackalloc 48
    mov %rsp, %rbp
    .seh_setframe %rbp, 0
    .seh_endprologue

    .set .Lplace, 0
.irp register, rax, rcx, rdx, r8, r9, r10
    mov %\register, .Lplace(%rbp)
    .set .Lplace, .Lplace + 8
.endr
    save_vectors  // Less than a page, so the stack needs no probe.

    movzwl %r11w, %ecx
    sub $32, %rsp
    call CUDASHIM_RESOLVE
    mov %rax, %r11
    add $32, %rsp

    restore_vectors
    .set .Lplace, 0
.irp register, rax, rcx, rdx, r8, r9, r10
    mov .Lplace(%rbp), %\register
    .set .Lplace, .Lplace + 8
.endr
    mov 48(%rbp), %rbx
    lea 56(%rbp), %rsp
    .seh_endproc

    // Not every unwinder knows an epilogue that ends in this jump, so each step has its own record.
    .seh_proc .Lleaving
.Lleaving:
    .seh_pushreg %rbp
    .seh_endprologue
    pop %rbp
    .seh_endproc
    jmp *%r11

    module_marks
