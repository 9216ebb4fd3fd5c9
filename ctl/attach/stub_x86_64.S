#include "attach/stub.h"

	.section .rodata
	.globl	stub_start, stub_end
stub_start:
	push	%rbx
	mov	%rdi, %rbx
	mov	BOX_THREAD(%rbx), %rdi
	call	*BOX_DETACH(%rbx)

	mov	BOX_AGENT(%rbx), %rdi
	mov	$STUB_RTLD_NOW, %esi
	call	*BOX_DLOPEN(%rbx)
	test	%rax, %rax
	jz	.Lfailed
	mov	%rax, %rdi
	mov	BOX_ENTRY(%rbx), %rsi
	call	*BOX_DLSYM(%rbx)
	test	%rax, %rax
	jz	.Lfailed
	mov	BOX_REQUEST(%rbx), %rdi
	call	*%rax
	jmp	.Lreport
.Lfailed:
	call	*BOX_DLERROR(%rbx)
.Lreport:
	mov	%rax, BOX_ERROR(%rbx)
	movq	$1, BOX_DONE(%rbx)

.Lwait:
	cmpq	$0, BOX_SEEN(%rbx)
	jne	.Lleave
	mov	$STUB_NAP, %edi
	call	*BOX_USLEEP(%rbx)
	decq	BOX_PATIENCE(%rbx)
	jnz	.Lwait
	pop	%rbx
	ret
.Lleave:
	mov	BOX_BASE(%rbx), %rdi
	mov	BOX_SIZE(%rbx), %rsi
	mov	BOX_MUNMAP(%rbx), %rax
	pop	%rbx
	jmp	*%rax
stub_end:

	.section .note.GNU-stack, "", %progbits
