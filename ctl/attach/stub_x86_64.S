#include "attach/stub.h"

	.section .rodata
	.globl	stub_start, stub_end
stub_start:
	push	%rbx
	mov	%rdi, %rbx
	mov	ARG_THREAD(%rbx), %rdi
	call	*ARG_DETACH(%rbx)

	mov	ARG_AGENT(%rbx), %rdi
	mov	$STUB_RTLD_NOW, %esi
	call	*ARG_DLOPEN(%rbx)
	test	%rax, %rax
	jz	.Lfailed
	mov	%rax, %rdi
	mov	ARG_ENTRY(%rbx), %rsi
	call	*ARG_DLSYM(%rbx)
	test	%rax, %rax
	jz	.Lfailed
	mov	ARG_REQUEST(%rbx), %rdi
	call	*%rax
	jmp	.Lreport
.Lfailed:
	call	*ARG_DLERROR(%rbx)
.Lreport:
	mov	%rax, ARG_ERROR(%rbx)
	movq	$1, ARG_DONE(%rbx)

.Lwait:
	cmpq	$0, ARG_SEEN(%rbx)
	jne	.Lleave
	mov	$STUB_POLL_MICROSECONDS, %edi
	call	*ARG_USLEEP(%rbx)
	decq	ARG_POLLS(%rbx)
	jnz	.Lwait
	pop	%rbx
	ret
.Lleave:
	mov	ARG_BASE(%rbx), %rdi
	mov	ARG_SIZE(%rbx), %rsi
	mov	ARG_MUNMAP(%rbx), %rax
	pop	%rbx
	jmp	*%rax
stub_end:

	.section .note.GNU-stack, "", %progbits
