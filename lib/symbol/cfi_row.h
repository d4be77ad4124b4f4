/* How to step from one address to its caller: a row of the unwind table, reduced to a few additions and loads. */
#pragma once

#include "symbol/module.h"

enum recovery_kind {
    RECOVER_UNKNOWN,
    RECOVER_SAME,      /* it is still in its register */
    RECOVER_UNDEFINED, /* for the return address: this is the first function */
    RECOVER_VALUE,     /* base + offset */
    RECOVER_LOAD,      /* the word at base + offset */
};

/* Stands for the canonical frame address where a register's number is expected. */
#define BASE_CFA UINT8_MAX

struct recovery {
    int32_t offset;
    uint8_t base;
    uint8_t kind; /* an enum recovery_kind */
};

struct cfi_row {
    struct recovery cfa, return_address, frame_pointer;
    int32_t cfa_addend; /* added after a load */
    bool signal_frame;  /* the caller was interrupted, so its address is exact */
};

/* Where nothing is known, the row's `cfa` is RECOVER_UNKNOWN. */
struct cfi_row cfi_row_for(struct module *module, uint64_t offset);
