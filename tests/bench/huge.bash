# A program with 1.25 GiB of DWARF, packed with zlib, and samples in every unit that has code.

# shellcheck source=tests/live/huge_binary.bash
. "$HERE/../live/huge_binary.bash"
((round)) || make_huge_binary huge 1280 zlib
start taskset -c "$(($(nproc) - 1))" ./huge
measure shardprof -p "$PID" -d 2 --json
note "1.25 GiB of packed DWARF: seconds after the window" "at most 2" "$WALL - 2"
note "1.25 GiB of packed DWARF: peak memory, MB" "at most 256" "$MEGABYTES"
stop
