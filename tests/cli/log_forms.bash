# Generated logs, and the envelopes that they come in. A log is lines of "MS<tab>HOST<tab>MESSAGE", where MS counts from
# 2026-03-04 03:00 UTC and a bar stands for a line end.
# shellcheck disable=SC2016 # awk has variables of its own

# Forms that say which host a line is from.
# shellcheck disable=SC2034 # the tests read these
WITH_HOSTS="syslog syslog-012 rfc5424 precise iso full unix monotonic verbose export indented journal-json pretty
    fluent filebeat kubectl stern stern-times compose compose-times loki grep grep-context pssh csv quoted"
# shellcheck disable=SC2034
WITHOUT_HOSTS="plain docker docker-parts cri cri-parts kubectl-times folded"

# Writes a log, and in the file "truth" each group's first frame, count, total and hosts: generate SEED HOSTS
generate() {
    awk -v seed="$1" -v hosts="$2" 'function pick(n) { return int(rand() * n) }
    BEGIN { srand(seed)
        for (host = 1; host <= hosts; host++) for (shard = 0; shard < 3; shard++) {
            # Every host stalls at the same moments on the same shards, which is the worst case for keeping them apart.
            for (stall = 0; stall < 12; stall++) {
                start = stall * 2700 + shard * 7; ms = 33 + pick(6); stack = 1 + pick(6)
                frames = sprintf("0x2b71c4 0x2a0f12 /lib64/libc.so.6+0x3c04f 0x8%02x2ca 0x8137a8 0x29ad77 0x2d3072 0x891f4", stack)
                between = seed % 2 ? " " : "|  "
                gsub(/ /, between, frames)
                for (left = 1 + pick(4); left; ms = --left ? 2 * ms - pick(6) : ms)
                    printf "%d\tnode%d\tReactor stalled for %d ms on shard %d, in scheduling group main.%sBacktrace:%s%s\n",
                        start + ms + pick(3), host, ms, shard, seed % 2 ? " " : "|", between, frames
                count[stack]++; total[stack] += ms; seen[stack, host] = 1
                for (noise = pick(4); noise; noise--)
                    printf "%d\tnode%d\tINFO  2026-03-04 03:00:00,000 [shard %d] compaction - freed \"it\" at 0x%x\n",
                        start + pick(300), host, shard, pick(99999)
            }
        }
        for (stack in count) {
            names = 0
            for (host = 1; host <= hosts; host++) names += seen[stack, host]
            printf "0x8%02x2ca %d %d %d\n", stack, count[stack], total[stack], names >"truth"
        }
    }' | sort -s -n -k 1,1
}

# Puts a generated log in an envelope: wrap FORM
wrap() {
    awk -F '\t' -v form="$1" '
    function json(text) { gsub(/"/, "\\\"", text); gsub(/\|/, "\\n", text); return "\"" text "\"" }
    function each(prefix,    i) { for (i = 1; i <= count; i++) print prefix lines[i] }
    function in_parts(text,    part) {
        for (; length(text) > 45; text = substr(text, 46))
            if (form == "cri-parts") print iso " stderr P " substr(text, 1, 45)
            else print "{\"log\":" json(substr(text, 1, 45)) ",\"stream\":\"stderr\",\"time\":\"" iso "\"}"
        return text
    }
    {
        host = $2; whole = $3; count = split(whole, lines, "|")
        clock = sprintf("03:%02d:%02d", $1 / 60000, $1 / 1000 % 60); us = sprintf("%03d000", $1 % 1000)
        unix = sprintf("%d", 1772593200 + $1 / 1000); iso = "2026-03-04T" clock "." us "Z"; tag = " " host " scylla[812]: "
        if (form == "plain" || form == "folded") each("")
        if (form == "syslog") each("Mar  4 " clock tag)
        if (form == "syslog-012") { gsub(/\|/, "#012", whole); print "<30>Mar  4 " clock " " host " scylla: " whole }
        if (form == "rfc5424") each("<30>1 " iso " " host " scylla 812 - [origin ip=\"192.0.2.1\" x=\"a\\]b\"] ")
        if (form == "precise") each("Mar 04 " clock "." us tag)
        if (form == "iso") each("2026-03-04T05" substr(clock, 3) "+0200" tag)
        if (form == "full") each("Wed 2026-03-04 " clock " UTC" tag)
        if (form == "unix") each(unix "." us tag)
        if (form == "monotonic") each(sprintf("[%5d.%s]%s", 100 + $1 / 1000, us, tag))
        if (form == "indented") { gsub(/\|/, "\n                              ", whole); print "Mar 04 " clock tag whole }
        if (form == "kubectl") each("[pod/" host "/scylla] " iso " ")
        if (form == "kubectl-times") each(iso " ")
        if (form == "stern") each("\033[32m" host "\033[0m \033[36mscylla\033[0m ")
        if (form == "stern-times") each("prod " host " scylla " iso " ")
        if (form == "compose") each(host "  | ")
        if (form == "compose-times") each("\033[36m" host "  | \033[0m" iso " ")
        if (form == "loki") each(iso " {app=\"scylla\", pod=\"" host "\"} ")
        if (form == "grep") each("logs/" host ".log:" NR ":")
        if (form == "grep-context") for (i = 1; i <= count; i++) print host ".log" (i == 1 ? ":" : "-") lines[i]
        if (form == "pssh") each(host ": ")
        if (form == "csv") for (i = 1; i <= count; i++) print "\"" iso "\",\"" host "\",\"" lines[i] "\""
        if (form == "quoted") each("> > Mar\302\2404 " clock tag)
        if (form == "fluent")
            printf "{\"date\":%s.%s,\"log\":%s,\"kubernetes\":{\"pod_name\":\"%s\",\"host\":\"worker\"}}\n", unix, us, json(whole), host
        for (i = 1; i <= count; i++) {
            if (form ~ /^cri/) print iso " stderr F " (form == "cri" ? lines[i] : in_parts(lines[i]))
            if (form ~ /^docker/)
                print "{\"log\":" json((form == "docker" ? lines[i] : in_parts(lines[i])) "|") ",\"stream\":\"stderr\",\"time\":\"" iso "\"}"
            if (form == "filebeat")
                printf "{\"@timestamp\":\"%s\",\"host\":{\"name\":\"%s\"},\"message\":%s}\n", iso, host, json(lines[i])
            if (form == "journal-json" || form == "pretty")
                printf "{\"MESSAGE\":%s,\"_PID\":\"812\",\"__REALTIME_TIMESTAMP\":\"%s%s\",\"_HOSTNAME\":\"%s\"}\n", json(lines[i]), unix, us, host
            if (form == "export")
                printf "__CURSOR=s=1\n__REALTIME_TIMESTAMP=%s%s\nMESSAGE=%s\n_PID=812\n_HOSTNAME=%s\n\n", unix, us, lines[i], host
            if (form == "verbose")
                printf "Wed 2026-03-04 %s.%s UTC [s=1;i=2]\n    _HOSTNAME=%s\n    MESSAGE=%s\n    _PID=812\n", clock, us, host, lines[i]
        }
    }' | case $1 in pretty) jq . ;; folded) fold -w 37 ;; *) cat ;; esac
}
