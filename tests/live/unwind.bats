#!/usr/bin/env bats
# bats file_tags=tolerant

load ../common
load live

@test "our unwinder gives libdwfl's frames on a C++ program with deep stacks and signals" {
    start workload
    exits 0 unwind_peer "$PID" 4000
    # Within sigreturn no table covers the address: libdwfl guesses, and we call the stack truncated.
    holds '.samples >= 4000 and .samples - .equal <= .truncated and .truncated < .samples / 500 and .frames > 20 * .samples'
}
