# A 1 GB log in which one line of a hundred is a stall, beside grep; and 10,000 addresses beside llvm-addr2line.

if [[ ! -e stalls.log ]]; then
    awk 'BEGIN { srand(1)
        for (i = 0; i < 100000; i++) {
            printf "Mar 04 11:%02d:%02d node1 scylla[812]: ", i / 6000, i / 100 % 60
            if (i % 100) {
                printf " [shard %d:comp] compaction - [Compact keyspace1.standard1 %08x] Compacted %d sstables to [/var/lib/scylla/data/keyspace1/me-%d-big-Data.db:level=0]\n", i % 32, rand() * 2e9, 2 + i % 7, i
                continue
            }
            printf "Reactor stalled for %d ms on shard %d, in scheduling group main. Backtrace: 0x2b71c4 0x2a0f12 0x2a13ab 0x3c04f", 33 + rand() * 12, rand() * 32
            stack = int(rand() * 200)
            for (depth = 0; depth < 20; depth++) printf " 0x%x", 8388608 + (depth < 12) * stack * 4096 + depth * 77
            print ""
        } }' >piece.log
    pieces=$((10 ** 9 / $(stat -c %s piece.log) + 1))
    for ((piece = 0; piece < pieces; piece++)); do cat piece.log; done >stalls.log
    jq -Rc '{log: (.[35:] + "\n"), stream: "stderr", time: "2026-03-04T\(.[7:15]).123456789Z"}' piece.log >piece.json
    pieces=$((10 ** 9 / $(stat -c %s piece.json) + 1))
    for ((piece = 0; piece < pieces; piece++)); do cat piece.json; done >stalls.json
    sync stalls.log stalls.json
    g++ -std=c++17 -O2 -g -o workload "$HERE/../live/programs/workload.cc"
    read -r size first < <(size -A -d workload | awk '$1 == ".text" { print $2, $3 }')
    awk -v first="$first" -v size="$size" 'BEGIN { srand(1); while (i++ < 10000) printf "0x%x\n", first + rand() * size }' >addresses
fi
# grep stops at the first match when its output is /dev/null, and so has a pipe.
for kind in log json; do
    measure bash -c "grep -c 'Reactor stalled' stalls.$kind | cat"
    peer=$WALL
    reports=$(<out)
    measure shardstall "stalls.$kind"
    grep -q "from $reports reports" out
    note "shardstall on a 1 GB .$kind with 1% stalls: time / grep -c's" "at most 2" "$WALL / $peer"
    note "shardstall on that .$kind: peak MB" "under 100" "$MEGABYTES"
done

measure llvm-addr2line -i -f -C -e workload <addresses
peer=$WALL
measure shardstall --decode -e workload <addresses
grep -q "store::table" out
note "shardstall on 10,000 addresses: time / llvm-addr2line -i's" "under 1" "$WALL / $peer"
