/* What the kernel's function names mean, on x86-64 and aarch64, from Linux 4.18 on. */
#pragma once

enum kernel_frame {
    KERNEL_PLAIN,
    KERNEL_CALL_ENTRY, /* of any system call */
    KERNEL_FAULT,
    KERNEL_INTERRUPT,
    KERNEL_SOFTIRQ,
    KERNEL_RECEIVE,
    KERNEL_CONTENDED_LOCK,
    KERNEL_UNLOCK, /* where the clock fires once interrupts are let in again: the time was its caller's */
};

enum kernel_frame kernel_frame_kind(const char *function);

/* The system call that a function is the entry of, as a pointer into its name, or NULL. */
const char *kernel_frame_call(const char *function);

/* The same for a function right under KERNEL_CALL_ENTRY. A call's own entry may leave by a jump, and be in no stack. */
const char *kernel_frame_jumped_call(const char *function);
