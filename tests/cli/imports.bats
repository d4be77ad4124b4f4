#!/usr/bin/env bats
# Other tools' profiles: perf script, flame graphs, pprof and Redpanda's CPU profile.

load ../common

setup() {
    PROFILES=$TOP/tests/data/cases/profiles
    cd "$BATS_TEST_TMPDIR" || return
}

SPLIT='(.shards | length == 1) and .shards[0].time.work == 40 and .shards[0].time.polling == 60'

@test "each format gives its right answer, plain, packed, piped, with CRLF or a byte order mark" {
    while read -r name answer; do
        gzip -c "$PROFILES/$name" >packed.gz
        zstd -qfc "$PROFILES/$name" >packed.zst
        sed 's/$/\r/; 1s/^/\xef\xbb\xbf/' "$PROFILES/$name" >windows
        for file in "$PROFILES/$name" packed.gz packed.zst windows -; do
            exits 0 shardprof report "$file" --json <"$PROFILES/$name"
            holds "$answer"
        done
    done <<END
flame.svg $SPLIT and .samples == 1000
perf-script.txt $SPLIT and .samples == 5
cpu_profile.json .runtime == "redpanda" and [.shards[].samples] == [10, 90] and .shards[1].top[0].function == "0x611000" and .shards[1].time.kernel == null
scrape.prom .seconds == null and [.shards[].load] == [21, 98, 19, 22] and finding("imbalance").shard == 1
END
}

@test "perf script is read with a title, with other fields, without call stacks, and for one event" {
    { echo '$ perf script -i perf.data' && sed -E 's| ([0-9]+) (100\.[0-9]+):| 4100/\1 [003] \2:|' "$PROFILES/perf-script.txt"; } >fields.txt
    exits 0 shardprof report fields.txt --json
    holds "$SPLIT"
    printf '%16s 7 [001] 9.%s: 250000 %s: %s\n' 'Web Content' 1 cycles:P '55d0 mix(int)+0x1 (/bin/a)' 'Web Content' 2 cycles:P '55d8 mix(int)+0x9 (/bin/a)' \
        'Web Content' 3 page-faults '55e0 grow+0x2 (/bin/a)' 'Web Content' 4 cycles:P 'ffffffff81000010 clear_page+0x7 ([kernel.kallsyms])' >flat.txt
    exits 0 shardprof report flat.txt --json
    holds '.shards[0].name == "Web Content" and [.shards[0].top[] | [.function, .class, (.percent | round)]] == [["mix", "work", 67], ["clear_page", "kernel", 33]]'
    [[ $stderr == *"not the 1 of other events"* ]]
    sed 's/cpu-clock:pppH/cache-misses/' "$PROFILES/perf-script.txt" >misses.txt
    exits 0 shardprof report misses.txt --json
    holds '.event == "cache-misses"'
}

# Draws folded stacks of one depth as flamegraph.pl would: flame ROW_STEP. The boxes come in no order.
flame() {
    awk -v step="$1" '{ count = $NF; depth = split("all;" $1, names, ";"); path = ""
            for (i = 1; i <= depth; i++) { path = path ";" names[i]; if (!(path in start)) { start[path] = sum; row[path] = i; name[path] = names[i] }; width[path] += count }
            sum += count }
        END { print "<?xml version=\"1.0\"?><svg>"
            for (path in start) printf "<g><title>%s (%d samples, 1.0%%)</title><rect x=\"%.1f\" y=\"%d\" width=\"%.1f\"/></g>\n", name[path], width[path],
                10 + 1180 * start[path] / sum, 500 + row[path] * step, sprintf("%.1f", 1180 * (start[path] + width[path]) / sum) - sprintf("%.1f", 1180 * start[path] / sum)
            print "</svg>" }'
}

@test "a flame graph, also upside down, gives back the stacks that it was drawn from" {
    RANDOM=27
    for _ in {1..300}; do echo "t$((RANDOM % 2));a$((RANDOM % 4));b$((RANDOM % 5));c$((RANDOM % 6))"; done | LC_ALL=C sort -u |
        while read -r stack; do echo "$stack $((3 + RANDOM % 60))"; done >drawn.folded
    for step in -16 16; do
        flame "$step" <drawn.folded >graph.svg
        shardprof report graph.svg -o read.folded >/dev/null
        diff drawn.folded <(LC_ALL=C sort read.folded)
    done
}

@test "a flame graph without threads is no shard, and one that cannot be trusted is refused" {
    printf '_start;main;seastar::reactor::do_run;%s\n' 'seastar::reactor::poll_once 60' 'seastar::reactor::run_tasks;serve 40' | flame -16 >bare.svg
    exits 0 shardprof report bare.svg --json
    holds "$SPLIT and .shards[0].shard == null"
    echo 'serve;start_thread;clone3 10' | flame -16 >reversed.svg
    refuses "without --reverse" shardprof report reversed.svg
    head -c 900 "$PROFILES/flame.svg" >cut.svg
    refuses "cut short" shardprof report cut.svg
    sed 's/run_tasks (400/run_tasks (900/' "$PROFILES/flame.svg" >wrong.svg
    refuses "do not nest" shardprof report wrong.svg
    echo '<?xml version="1.0"?><!DOCTYPE svg [<!ENTITY a "aaaa">]><svg>&a;</svg>' >entity.svg
    refuses "entities" shardprof report entity.svg
    echo '<svg><rect x="1" y="1" width="3"/></svg>' >picture.svg
    refuses "without frames" shardprof report picture.svg
}

@test "a pprof profile has its threads and stacks, and a cut one is refused" {
    exits 0 shardprof report "$PROFILES/small.pprof" --json
    holds '[.shards[].time.work] == [40, 25]'
    gzip -dc "$PROFILES/small.pprof" | head -c -9 >cut.pprof
    refuses "cut short" shardprof report cut.pprof
}

# bats test_tags=heavy,plain
@test "Go's own profile has the counts that go tool pprof gives" {
    cat >spin.go <<'END'
package main
import ("os"; "runtime/pprof"; "time")
//go:noinline
func spin() { for start := time.Now(); time.Since(start) < 300*time.Millisecond; {} }
func main() { file, _ := os.Create("go.pprof"); pprof.StartCPUProfile(file); spin(); pprof.StopCPUProfile() }
END
    GOCACHE=${GOCACHE:-$PWD/cache} go run spin.go
    count=$(GOCACHE=${GOCACHE:-$PWD/cache} go tool pprof -sample_index=samples -top go.pprof | sed -nE 's/.* of ([0-9]+) total.*/\1/p')
    exits 0 shardprof report go.pprof --json
    holds ".samples == $count and .event == null and any(.shards[0].tree[]; [.function, .callers, .within] | join(\" \") | test(\"main.spin\"))"
}

@test "bare addresses are named by --debug-file, and another build is refused" {
    cat >program.c <<'END'
#include <execinfo.h>
#include <stdio.h>
void hash(void) { void *at[8]; backtrace(at, 8); printf("%p %p %p", (char *)at[0] - 9, (char *)at[1] - 1, (char *)at[2] - 1); }
void serve(void) { hash(); }
int main(void) { serve(); }
END
    cc -no-pie program.c -o redpanda && cc -no-pie -O2 -static program.c -o other
    sample="{\"user_backtrace\": \"0x10 0x20 /lib64/libc.so.6+0x3c100 $(./redpanda)\", \"occurrences\": 7}"
    echo "{\"schema\": 2, \"profile\": [{\"shard_id\": 3, \"dropped_samples\": 4, \"samples\": [$sample, $sample, $sample]}]}" >profile.json
    exits 0 shardprof report profile.json --debug-file redpanda --json
    holds '.shards[0] | .shard == 3 and .samples == 21 and .top[0].function == "hash" and .top[0].callers == "serve"'
    [[ $stderr == *"dropped 4 samples"* ]]
    refuses "do not fit other" shardprof report profile.json --debug-file other
    refuses "no bare address" shardprof report "$PROFILES/flame.svg" --debug-file redpanda
}

@test "what we know and do not read is refused by its name, with the step to take" {
    printf '# Samples: 4K of event cycles\n#\n# Overhead  Command  Symbol\n    50.00%%  scylla  [.] main\n' >report.txt
    refuses "the text of 'perf report'; ask for the perf.data" shardprof report report.txt
    echo '<!DOCTYPE html><html><svg></svg></html>' >page.svg
    refuses "a web page; download the file itself" shardprof report page.svg
    iconv -t utf-16 "$PROFILES/perf-script.txt" >wide.txt
    refuses "UTF-16" shardprof report wide.txt
    refuses "give it to 'shardprof report'" shardprof diff "$PROFILES/scrape.prom" "$PROFILES/flame.svg"
}

@test "perf script's other fields, and what a terminal adds to a file, change nothing" {
    exits 0 shardprof report "$PROFILES/perf-script.txt" --json
    shards=$(jq -c '[.shards[] | .shard, .samples]' <<<"$output")
    # shellcheck disable=SC2016 # sed's last line
    for edit in 's/ 100\.[0-9]*://' 's/ 100\./ U &/' 's/ 100\./ 2026-01-05 03:12:00.000001 &/' '1i Node 3 profile:\n' \
        '$a \\nWarning:\nProcessed 5 events and lost 2 chunks!\n\n[root@db1 ~]# '; do
        sed "$edit" "$PROFILES/perf-script.txt" >edited.txt
        run -1 cmp -s edited.txt "$PROFILES/perf-script.txt"
        exits 0 shardprof report edited.txt --json
        holds "[.shards[] | .shard, .samples] == $shards"
    done
    tr '\n' '\r' <"$PROFILES/perf-script.txt" >mac.txt
    refuses "carriage return alone" shardprof report mac.txt
    printf 'bash \n\t%16s main\n' 55d0 >bare.txt
    refuses "without thread ids" shardprof report bare.txt
    for file in flame.svg cpu_profile.json; do
        exits 0 shardprof report "$PROFILES/$file" --json
        shards=$(jq -c .shards <<<"$output")
        { printf '[root@db1 ~]# curl -i URL\nHTTP/1.1 200 OK\r\n\r\n' && cat "$PROFILES/$file"; } >saved
        exits 0 shardprof report saved --json
        holds ".shards == $shards"
    done
    printf 'a title\n\n[{"shard_id": 0, "dropped_samples": 0,\n"samples": oops' >damaged
    refuses "damaged:4: the JSON is damaged" shardprof report damaged
}
