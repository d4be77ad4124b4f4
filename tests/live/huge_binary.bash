# Generates a program with much DWARF, and with samples in every unit that has code.

# make_huge_binary OUTPUT MEBIBYTES zlib|zstd: the size is that of .debug_info, unpacked.
make_huge_binary() {
    local units=16 objects=() calls=() unit
    # Text of this kind packs to about a quarter, as DWARF does.
    seq 1000000 | shuf --random-source=<(yes) | head -c 1M | od -An -to2 | head -c 1M >padding
    cc -c -x assembler -o filler.o - <<END
        .section .debug_abbrev,"",@progbits
.Labbrev: .byte 1, 0x11, 0, 0, 0, 0
        .section .debug_info,"",@progbits
        .rept $(($2 / units))
        .long 8 + 1048576
        .short 4
        .long .Labbrev
        .byte 8, 1
        .incbin "padding"
        .endr
        .section .note.GNU-stack,"",@progbits
END
    for ((unit = 0; unit < units; unit++)); do
        cc -O2 -g -c -x c -o "unit$unit.o" - <<END
extern volatile unsigned long sink;
extern int turns;
static inline __attribute__((always_inline)) void inlined_$unit(void) { for (int i = 0; i < turns; i++) sink += i; }
void step_$unit(void) { inlined_$unit(); sink++; }
END
        objects+=(filler.o "unit$unit.o")
        calls+=("void step_$unit(void); step_$unit();")
    done
    # Rounds of one length could keep step with the samples, which would then miss some units.
    cc -O2 -g -c -x c -o main.o - <<END
#include <stdio.h>
#include <stdlib.h>
volatile unsigned long sink;
int turns;
int main(void) { puts("ready"); fflush(stdout); for (;;) { turns = 50000 + rand() % 100000; ${calls[*]} } }
END
    cc -fuse-ld=lld -Wl,--build-id main.o "${objects[@]}" -o unpacked
    objcopy --compress-debug-sections="$3" unpacked "$1"
    rm unpacked padding ./*.o
}
