#include "analysis/kernel_frames.h"

#include "base/array.h"
#include "base/syscall.h"
#include "base/text.h"

static const struct {
    const char *pattern;
    enum kernel_frame kind;
} frames[] = {
    { "do_syscall_64", KERNEL_CALL_ENTRY },
    { "x64_sys_call", KERNEL_CALL_ENTRY },
    { "entry_SYSCALL*", KERNEL_CALL_ENTRY },
    { "invoke_syscall", KERNEL_CALL_ENTRY },
    { "el0_svc*", KERNEL_CALL_ENTRY },
    { "do_el0_svc", KERNEL_CALL_ENTRY },
    { "*exc_page_fault", KERNEL_FAULT },
    { "*do_page_fault", KERNEL_FAULT },
    { "page_fault", KERNEL_FAULT },
    { "async_page_fault", KERNEL_FAULT },
    { "handle_mm_fault", KERNEL_FAULT },
    { "do_mem_abort", KERNEL_FAULT },

    { "*common_interrupt", KERNEL_INTERRUPT },
    { "*sysvec_*", KERNEL_INTERRUPT },
    { "do_IRQ", KERNEL_INTERRUPT },
    { "ret_from_intr", KERNEL_INTERRUPT },
    { "*apic_timer_interrupt", KERNEL_INTERRUPT },
    { "*reschedule_interrupt", KERNEL_INTERRUPT },
    { "*call_function*_interrupt", KERNEL_INTERRUPT },
    { "*irq_exit_rcu", KERNEL_INTERRUPT },
    { "irq_exit", KERNEL_INTERRUPT },
    { "el*_irq", KERNEL_INTERRUPT },
    { "el*_interrupt", KERNEL_INTERRUPT },
    { "gic_handle_irq", KERNEL_INTERRUPT },

    { "handle_softirqs", KERNEL_SOFTIRQ },
    { "*do_softirq", KERNEL_SOFTIRQ },
    { "__softirqentry_text_start", KERNEL_SOFTIRQ },

    { "net_rx_action", KERNEL_RECEIVE },
    { "*netif_receive_skb*", KERNEL_RECEIVE },
    { "tcp_v*_rcv", KERNEL_RECEIVE },
    { "*queued_*_lock_slowpath", KERNEL_CONTENDED_LOCK },
    { "osq_lock", KERNEL_CONTENDED_LOCK },
    { "*_spin_on_owner", KERNEL_CONTENDED_LOCK },
    { "*_optimistic_spin", KERNEL_CONTENDED_LOCK },
    { "__mutex_lock*", KERNEL_CONTENDED_LOCK },
    { "rwsem_down_*", KERNEL_CONTENDED_LOCK },

    { "*_raw_*_unlock*", KERNEL_UNLOCK },
    { "*_queued_spin_unlock*", KERNEL_UNLOCK },
    { "__lock_text_start", KERNEL_UNLOCK },
    { "*arch_local_irq_*", KERNEL_UNLOCK },
};

enum kernel_frame kernel_frame_kind(const char *function)
{
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        if (pattern_matches(frames[i].pattern, function))
            return frames[i].kind;
    return KERNEL_PLAIN;
}

const char *kernel_frame_call(const char *function)
{
    static const char *const prefixes[] = { "__x64_sys_", "__arm64_sys_", "__ia32_sys_", "__se_sys_",
                                            "__do_sys_",  "sys_",         "ksys_" };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        const char *call = after_prefix(function, prefixes[i]);
        if (call)
            return call;
    }
    return NULL;
}

const char *kernel_frame_jumped_call(const char *function)
{
    const char *call = after_prefix(function, "do_") ? after_prefix(function, "do_") : after_prefix(function, "__sys_");
    return call && syscall_is_known(call) ? call : NULL;
}
