/* What the kernel's function names mean, on x86-64 and aarch64, from Linux 4.18 on. */
#pragma once

enum kernel_frame {
    KERNEL_PLAIN,
    KERNEL_FAULT,
    KERNEL_INTERRUPT,
    KERNEL_SOFTIRQ,
    KERNEL_CONTENDED_LOCK,
    KERNEL_UNLOCK, /* where the clock fires once interrupts are let in again: the time was its caller's */
};

enum kernel_frame kernel_frame_kind(const char *function);

/* The system call that a function is the entry of, as a pointer into its name, or NULL. */
const char *kernel_frame_call(const char *function);
