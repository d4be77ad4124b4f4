#!/usr/bin/env bats
# On stored and generated logs, and on programs that the tests build.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own; bats's `run` sets stderr

load ../common

# The stored logs, and the sums of their reports, stalls and milliseconds.
COUNTS="multi-line-doubling 3 1 4001
multi-line-journal 2 2 405
groups-interleaved-shards 5 3 298
kernel-callstack 1 1 41
wrapped-and-grepped 2 2 89
build-id-omitted-suppressed 3 3 108
no-stalls 0 0 0
real 18 9 1103"

DETECTOR="0x2b71c4 0x2a0f12 0x2a13ab 0x3c04f"
BUILD_ID=0123456789abcdef0123456789abcdef01234567

# The program prints a report of its own stack, after the detector's frames.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >stalling.c <<'END'
#include <stdio.h>
#define CALLER ((char *)__builtin_return_address(0) - 1)
__attribute__((noinline)) void say(void) { printf(" %p", CALLER); }
__attribute__((always_inline)) static inline void hash_row(void) { say(); }
__attribute__((noinline)) void scan_rows(void) { hash_row(); printf(" %p", CALLER); }
int main(void) { scan_rows(); return 0; }
END
    gcc -g -no-pie -Wl,--build-id=0x$BUILD_ID -o stalling stalling.c
}

setup() {
    LOGS=$TOP/tests/data/stalls
    PROGRAM=$BATS_FILE_TMPDIR/stalling
    cd "$BATS_TEST_TMPDIR" || return
}

# Every stored log must keep its counts when it has gone through this filter.
counts_survive() {
    while read -r name reports stalls total; do
        echo "$name"
        "$@" <"$LOGS/$name.log" >changed
        exits 0 shardstall --json changed
        holds "[.reports, .stalls, .total_ms] == [$reports, $stalls, $total]"
        holds "([.groups[].count] | add // 0) == $stalls and ([.groups[].total_ms] | add // 0) == $total"
    done <<<"$COUNTS"
}

# And must keep its groups and their frames too.
groups_survive() {
    for log in "$LOGS"/*.log; do
        diff <(shardstall --json "$log") <("$@" <"$log" | shardstall --json)
    done
}

# A report from the built program: report_of BUILD_ID
report_of() {
    echo "Reactor stalled for 50 ms on shard 0. Backtrace: $DETECTOR$("$PROGRAM") (BuildId: $1)"
}

@test "a stall counts once, at its longest report" {
    counts_survive cat
}

@test "CRLF changes nothing" {
    counts_survive sed 's/$/\r/'
    groups_survive sed 's/$/\r/'
}

@test "colour codes change nothing" {
    local colour=(sed -E 's/Reactor stalled|Backtrace:|0x[0-9a-f]+/\x1b[01;31m\x1b[K&\x1b[m\x1b[K/g; s/.*/\x1b[0;1;39m&\x1b[0m/')
    counts_survive "${colour[@]}"
    groups_survive "${colour[@]}"
}

@test "a cut last line changes no count, and makes no group of its own" {
    counts_survive head -c -1
    counts_survive head -c -4
    head -c 100 "$LOGS/real.log" >cut.log
    exits 0 shardstall --json cut.log
    holds '[.stalls, .total_ms] == [1, 65]'
    head -c -20 "$LOGS/groups-interleaved-shards.log" >cut.log
    exits 0 shardstall --json cut.log
    holds '[.groups[] | [.count, .total_ms]] == [[1, 231], [2, 67]]'
    for lost in ault race:; do
        head -n 4 "$LOGS/groups-interleaved-shards.log" | sed -z "s/${lost}[^\n]*\n\$//" >cut.log
        exits 0 shardstall --json cut.log
        holds '.stalls == 2 and (.groups[0] | .total_ms == 231 and .scheduling_groups == ["sl:default"])'
    done
    exits 0 shardstall --json <(head -n 17 "$LOGS/multi-line-doubling.log")
    holds '[.stalls, .total_ms] == [1, 2001]'
}

@test "gzip is read from a file or a pipe, and files add up" {
    counts_survive gzip
    groups_survive gzip
    gzip <"$LOGS/real.log" >real.gz
    exits 0 shardstall --json real.gz - "$LOGS/multi-line-journal.log" <"$LOGS/kernel-callstack.log"
    holds '.stalls == 9 + 1 + 2 and .total_ms == 1103 + 41 + 405'
}

@test "a gzip file that ends early is counted as far as it goes, and says so" {
    gzip <"$LOGS/real.log" | head -c -8 >cut.gz
    exits 0 shardstall cut.gz
    [[ $output == "At least 9 stalls"*"1 compressed file ended early"* ]]
}

@test "groups are ranked by total time, with shards and scheduling groups, and without the detector's frames" {
    exits 0 shardstall "$LOGS/groups-interleaved-shards.log" --json
    holds '[.groups[] | [.total_ms, .max_ms, .shards, .scheduling_groups, .frames[0].address, (.frames | length)]] ==
           [[231, 231, [3], ["sl:default"], "0x8122ca", 6], [67, 34, [3, 7], ["compaction"], "0x9450d1", 7]]'
    exits 0 shardstall "$LOGS/groups-interleaved-shards.log" --top 1
    [[ $output == *"231 ms in 1 stall"*"shard 3; in sl:default"*"And 1 smaller"* && $output != *0x9450d1* ]]
    exits 0 shardstall "$LOGS/groups-interleaved-shards.log" -s 7 --json
    holds '[.reports, .stalls, .total_ms] == [1, 1, 34]'
}

@test "a trace is whole although it is wrapped, or has another program's line in it" {
    for name in wrapped-and-grepped multi-line-journal; do
        exits 0 shardstall "$LOGS/$name.log" --json
        holds 'any(.groups[]; [.frames[].address] == ["0x8122ca", "0x8137a8", "0x29ad77", "0x29b224", "0x2d3072", "0x891f4"])'
    done
}

@test "the count is 'at least' only where the log was rate-limited" {
    exits 0 shardstall "$LOGS/build-id-omitted-suppressed.log"
    [[ $output == "At least 3 stalls"*"suppressed 13 more reports"* ]]
    exits 0 shardstall "$LOGS/real.log"
    [[ $output == "9 stalls"* && $output != *suppressed* ]]
}

@test "--follow prints each stall once, and then the same totals" {
    while read -r name _ stalls total; do
        exits 0 shardstall --follow <"$LOGS/$name.log"
        [[ $(awk '/^ *[0-9]+ ms( on shard|:|$)/ { count++; sum += $1 } END { print count + 0, sum + 0 }' <<<"$output") == "$stalls $total" ]]
        [[ $output == *"$(shardstall "$LOGS/$name.log")" ]]
    done <<<"$COUNTS"
}

@test "--follow prints a stall while the pipe is open, and the totals when it is stopped" {
    mkfifo pipe
    exec {writer}<>pipe
    shardstall --follow pipe >followed 3>&- {writer}>&- &
    head -n 2 "$LOGS/real.log" >&"$writer"
    timeout 10 bash -c 'until grep -q "122 ms on shard 1 in main" followed; do sleep 0.1; done'
    kill $!
    wait $!
    grep -q "^1 stall, at least 122 ms in all, from 2 reports" followed
}

@test "the public logs give the sums of their lines" {
    needs_corpus
    cd "$SHARDKIT_CORPUS/stalls"
    # Shards 0, 3 and 4 are reported at 500 and 1000 ms, with traces that stop inside libgmp; eight more at 500.
    exits 0 shardstall --json sct-multiline-many-shards.log
    holds '[.reports, .stalls, .total_ms] == [14, 11, 7000]'
    exits 0 shardstall --json sct-multiline-interleaved-noise.log
    holds '[.reports, .stalls, .total_ms] == [2, 2, 1000] and any(.groups[].frames[0]; .module == "/lib64/libc.so.6" and .address == "0xc4fac")'
    exits 0 shardstall --json sct-oneline-then-decoded.log
    holds '[.reports, .stalls, .total_ms] == [1, 1, 45] and (.groups[0].frames | length == 6 and .[0].address == "0x15a4054")'
    exits 0 shardstall sct-journal-suppressed.log
    [[ $output == "At least 2 stalls, at least 1000 ms"*"journald dropped 1363 lines"* ]]
    exits 0 shardstall sct-kernel-callstack-message-repeated.log
    [[ $output == "No stalls are reported." ]]
}

@test "a doubled report is the same stall if both traces stop in one library, and not under other callers" {
    printf "Reactor stalled for %d ms on shard %d. Backtrace: 0x2b71c4 /lib64/libc.so.6+0x3c04f %s\n" \
        500 0 libgmp.so+0x2e9e1 1000 0 libgmp.so+0x2e1ef >library.log
    sed -i 's/0x2b71c4/& 0x2a0f12 0x2a13ab/' library.log
    exits 0 shardstall --json library.log
    holds '[.stalls, .total_ms] == [1, 1000]'
    sed 's/libgmp.so+//' library.log >program.log
    exits 0 shardstall --json program.log
    holds '[.stalls, .total_ms] == [2, 1500]'
}

@test "a flame graph has a sample for each millisecond" {
    exits 0 shardstall "$LOGS/groups-interleaved-shards.log" -o stalls.folded
    [[ $(awk '{ sum += $NF } END { print sum }' stalls.folded) == 298 ]]
    grep -q '0x891f4;0x2d3072;0x29b224;0x29ad77;0x8137a8;0x8122ca 231$' stalls.folded
    exits 0 shardstall "$LOGS/real.log" -o stalls.html
    exits 0 sed -n 's|^<script id="data" type="application/json">\(.*\)</script>$|\1|p' stalls.html
    holds '.report.samples == 1103 and ([.cells[][-1]] | add) == 1103'
}

@test "--kallsyms names the kernel stack that follows a report, and not an orphan or a marker" {
    printf 'ffffffff%s\n' "9169b000 T do_syscall_64" "91a0c100 T orphan" "91a8cc00 t clear_page" "91a8d000 T _etext" >kallsyms
    exits 0 shardstall "$LOGS/kernel-callstack.log" --kallsyms kallsyms --json
    holds '.groups[0].frames | [.[:3][].function] == ["clear_page", "do_syscall_64", null] and .[2].address == "0x8122ca"'
    sed -i 's/^[0-9a-f]*/0000000000000000/' kallsyms
    refuses "copy /proc/kallsyms as root" shardstall "$LOGS/kernel-callstack.log" --kallsyms kallsyms
}

@test "with the program, a stall has functions, lines and inlined calls, and a library's bare offset is marked" {
    report_of $BUILD_ID | sed 's/ (BuildId/ 0x891f4&/; s/0x2a13ab 0x3c04f/0x2a13ab libc.so.6+0x3c04f/' >own.log
    exits 0 shardstall -e "$PROGRAM" own.log --json
    holds '[.groups[0].frames[] | [.function, .line, .inlined]] ==
           [["hash_row", 4, true], ["scan_rows", 5, false], ["main", 6, false], [null, null, false]]'
    holds '.groups[0].frames[-1].module == "[library]"'
}

@test "a log of another build is refused with both IDs, even while it is followed" {
    local other=5d41c0de5d41c0de5d41c0de5d41c0de5d41c0de
    refuses "build ID $other, and $PROGRAM has $BUILD_ID" shardstall -e "$PROGRAM" "$LOGS/build-id-omitted-suppressed.log"
    mkfifo pipe
    exec {writer}<>pipe
    report_of $other >&"$writer"
    refuses "build ID $other" timeout 10 shardstall -e "$PROGRAM" --follow pipe
}

@test "addresses are decoded singly, as a pasted backtrace, and through a debug file" {
    read -r inner outer <<<"$("$PROGRAM")"
    exits 0 shardstall -e "$PROGRAM" "$inner" "$outer"
    [[ ${#lines[@]} == 3 && ${lines[0]} == *"$inner"*" hash_row at "*"stalling.c:4 (inlined)" ]]
    [[ ${lines[1]} == *" scan_rows at "*"stalling.c:5" && ${lines[2]} == *"$outer"*" main at "*"stalling.c:6" ]]
    local expected=$output
    exits 0 shardstall -e "$PROGRAM" "Backtrace: $inner $outer"
    [[ $output == "$expected" ]]
    objcopy --only-keep-debug "$PROGRAM" separate.debug
    strip -o stripped "$PROGRAM"
    exits 0 shardstall -e stripped --debug-file separate.debug "$inner" "$outer"
    [[ $output == "$expected" ]]
}

@test "what cannot be used is refused with the way out" {
    refuses "cannot open missing.log" shardstall missing.log
    refuses "put -e before it" shardstall "$PROGRAM"
    refuses "is not an ELF file" shardstall -e "$LOGS/real.log" 0x1000
    refuses "add -e BINARY" shardstall 0x1000
    refuses "end it in .html" shardstall "$LOGS/real.log" -o stalls.txt
    refuses "iconv" shardstall <(iconv -t utf-16 "$LOGS/real.log")
}

# Writes a log of several read blocks, and in the file "truth" the stalls of each stack: generate SEED
generate() {
    awk -v seed="$1" -v detector="$DETECTOR" 'function pick(n) { return int(rand() * n) }
    BEGIN { srand(seed)
        for (step = 0; step < 3000 || running; step++) {
            shard = pick(8)
            if (!left[shard] && step >= 3000)
                continue
            if (!left[shard]) {
                # No first report is 1.4 times any other report, so two stalls never look like one.
                left[shard] = 1 + pick(4); ms[shard] = 33 + pick(10); stack[shard] = 1 + pick(12); running++
            }
            frames = sprintf("%s 0x8%02x2ca 0x8137a8 0x29ad77 0x29b224 0x2d3072 0x891f4", detector, stack[shard])
            prefix = "Mar 04 11:20:31 node1 scylla[812]: "
            between = pick(2) ? " " : "\n" prefix
            gsub(/ /, between, frames)
            printf "%sReactor stalled for %d ms on shard %d.%sBacktrace:%s%s\n", prefix, ms[shard], shard, between, between, frames
            for (noise = pick(3); noise > 0; noise--)
                print prefix "compaction - freed the buffer at 0x" pick(99999)
            if (--left[shard]) {
                ms[shard] = 2 * ms[shard] - pick(8)
                continue
            }
            running--; count[stack[shard]]++; total[stack[shard]] += ms[shard]
        }
        for (key in count)
            printf "0x8%02x2ca %d %d\n", key, count[key], total[key] >"truth"
    }'
}

@test "generated logs give back the stalls that went into them" {
    for seed in {1..5}; do
        echo "seed $seed"
        generate "$seed" >generated.log
        exits 0 shardstall --json generated.log
        diff <(sort truth) <(jq -r '.groups[] | "\(.frames[0].address) \(.count) \(.total_ms)"' <<<"$output" | sort)
        holds ".reports == $(grep -c 'Reactor stalled' generated.log) and ([.groups[].total_ms] | . == (sort | reverse))"
    done
}

# Builds "tables" with this compiler, and compares the file and line of every frame at 10,000 different addresses.
frames_match_llvm() {
    cat >tables.cc <<'END'
#include <algorithm>
#include <deque>
#include <map>
#include <vector>
template <class Key> long compact(long rows)
{
    std::map<Key, std::vector<Key>> table;
    std::deque<Key> keys;
    for (long i = 0; i < rows; i++)
        keys.push_front(table[Key(i % 7)].emplace_back(Key(i * rows)));
    std::sort(keys.begin(), keys.end(), [](Key a, Key b) { return a > b; });
    return long(table.erase(keys.back()));
}
int main(int count, char **) { return int(compact<int>(count) + compact<double>(count) + compact<short>(count)); }
END
    "$@" -std=c++17 -O2 -g -o tables tables.cc
    read -r size first < <(size -A -d tables | awk '$1 == ".text" { print $2, $3 }')
    ((size > 12000))
    awk -v first="$first" -v size="$size" 'BEGIN { srand(1)
        while (count < 10000) if (!seen[address = first + int(rand() * size)]++) { printf "0x%x\n", address; count++ } }' >addresses
    local place='def place($file; $line): if ($line // 0) > 0 then "\($file):\($line)" else "?" end;'
    llvm-addr2line -i -e tables --output-style=JSON <addresses |
        jq -r "$place"'[.Address, (.Symbol[] | place(.FileName; .Line))] | join(" ")' | sort >theirs
    shardstall -e tables --decode --json <addresses |
        jq -r "$place"'.frames | group_by(.address)[] | [.[0].address, (.[] | place(.file; .line))] | join(" ")' | sort >ours
    diff theirs ours | head
    (($(awk 'NF > 2' theirs | wc -l) > 3000))
    (($(comm -12 theirs ours | wc -l) >= 9990))
}

# bats test_tags=heavy
@test "frames match llvm-addr2line's on 99.9% of 10,000 addresses, with g++" {
    frames_match_llvm g++
}

# bats test_tags=heavy
@test "frames match llvm-addr2line's with clang++, which writes no .debug_aranges" {
    frames_match_llvm clang++ -fno-unroll-loops
    # The C library's start files may bring a few bytes of their own.
    (($(size -A -d tables | awk '$1 == ".debug_aranges" { size = $2 } END { print size + 0 }') < 256))
}

@test "no-break spaces are read as spaces, and lines that end in CR alone are refused" {
    exits 0 shardstall --json <(printf 'Reactor stalled for\xc2\xa040\xc2\xa0ms on shard 3.\n')
    holds '.total_ms == 40 and .groups[0].shards == [3]'
    refuses "CR alone" shardstall <(printf 'Reactor stalled for 40 ms on shard 3.\rReactor stalled for 9 ms on shard 2.\r')
}
