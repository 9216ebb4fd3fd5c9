#include "attach/stub.h"

	.macro	call_arg offset
	ldr	x16, [x19, #\offset]
	blr	x16
	.endm

	.section .rodata
	.balign	4
	.globl	stub_start, stub_end
stub_start:
	stp	x19, x30, [sp, #-16]!
	mov	x19, x0
	ldr	x0, [x19, #ARG_THREAD]
	call_arg ARG_DETACH

	ldr	x0, [x19, #ARG_AGENT]
	mov	w1, #STUB_RTLD_NOW
	call_arg ARG_DLOPEN
	cbz	x0, .Lfailed
	ldr	x1, [x19, #ARG_ENTRY]
	call_arg ARG_DLSYM
	cbz	x0, .Lfailed
	mov	x16, x0
	ldr	x0, [x19, #ARG_REQUEST]
	blr	x16
	b	.Lreport
.Lfailed:
	call_arg ARG_DLERROR
.Lreport:
	str	x0, [x19, #ARG_ERROR]
	dmb	ish
	mov	x0, #1
	str	x0, [x19, #ARG_DONE]

.Lwait:
	ldr	x0, [x19, #ARG_SEEN]
	cbnz	x0, .Lleave
	mov	w0, #STUB_POLL_MICROSECONDS
	call_arg ARG_USLEEP
	ldr	x0, [x19, #ARG_POLLS]
	sub	x0, x0, #1
	str	x0, [x19, #ARG_POLLS]
	cbnz	x0, .Lwait
	ldp	x19, x30, [sp], #16
	ret
.Lleave:
	ldp	x0, x1, [x19, #ARG_BASE]
	ldr	x16, [x19, #ARG_MUNMAP]
	ldp	x19, x30, [sp], #16
	br	x16
stub_end:

	.section .note.GNU-stack, "", %progbits
