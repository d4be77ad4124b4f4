shardprof(1)

# NAME

shardprof - say why requests fail or wait, and where each shard's time goes

# SYNOPSIS

*shardprof* [*-n* _NAME_ | *-p* _PID_] [*--pegged* | *-s* _LIST_ | *-C* _LIST_] [_OPTION_]...

*shardprof* [_OPTION_]... -- _COMMAND_...

*shardprof top* | *watch* [*-n* _NAME_ | *-p* _PID_] [_OPTION_]...

*shardprof record* *--dir* _DIR_ [*-n* _NAME_ | *-p* _PID_] [_OPTION_]...

*shardprof report* [_OPTION_]... _FILE_...|_DIR_

*shardprof report* *--prometheus* _URL_ [*--at* _TIME_] [_OPTION_]...

*shardprof diff* [_OPTION_]... _FILE_|_DIR_ [_FILE_]

*shardprof describe* (*-n* _NAME_ | *-p* _PID_) [_OPTION_]...

# DESCRIPTION

For a few seconds, called the window, shardprof reads the application's own
counters, the kernel's accounting, the target's sockets and stack samples. It
then prints how requests are served, the findings with their causes and next
steps, a ledger of each shard's time, and the hottest shard's functions. It
changes nothing in the target. Ctrl-C ends the window early and still reports.

"No warnings" means that requests were checked, and are served. If the program
has no figures on its requests, the verdict says that only the reactor was checked.

The ledger is in percent of one CPU, and sums to 100:

*work*
	User code that does something useful.

*kernel*
	System calls other than an empty poll, faults, interrupts, lock contention.

*polling*
	Looking for work and finding none, in user or kernel mode.

*unknown*
	On a CPU, and the stack does not tell.

*waiting*
	Runnable while another task or the hypervisor has the CPU.

*throttled*
	Runnable, and held back by a cgroup's quota.

*blocked*
	Asleep in the middle of a task.

*sleeping*
	Asleep in the reactor's own wait.

LOAD is the share of the window in which the shard had something to do. UTIL is
the application's own gauge, which lags. What was not measured is n/a.

A process that matches no runtime description gets a row for each busy thread.
All its user time counts as work. If one of its threads is pinned and never
sleeps, that thread may be polling, so it is not called pegged.

# SUBCOMMANDS

Options may stand before or after the subcommand. Each form takes those that are
listed with it. All forms also take *--debug-file*, *--debug-dir*, *--debuginfod*,
*--memory*, *--help* and *--version*.

## shardprof

Profile a running process.

Options: *--name*, *--pid*, *--pegged*, *--shard*, *--cpu*, *--duration*,
*--frequency*, *--stack-size*, *--stalls*, *--no-bpf*, *--event*, *--period*, *--paused*,
*--threshold*, *--latency*, *--fail-on*, *--json*, *--all*, *--polling*,
*--class*, *--leaves*, *--raw*, *--callers*, *--callees*, *--lines*, *--explain*,
*--output*, *--cacert*, *--tls-name*, *--cert*, *--key*, *--credentials*,
*--runtime*, *--metrics*, *--verbose*.

## shardprof -- COMMAND

Run the command, follow its threads and children until it ends, and exit with
its status. Threads that take under 5% of the run are pooled by name. If the
command is a reactor, its metrics are read from time to time, since it may end at
any moment. Such a run does not tell blocked time from sleep.

Options: *--pegged*, *--duration*, *--frequency*, *--stack-size*, *--stalls*, *--no-bpf*,
*--event*, *--period*, *--paused*, *--threshold*, *--latency*, *--fail-on*,
*--json*, *--all*, *--polling*, *--class*, *--leaves*, *--callers*, *--callees*,
*--raw*, *--lines*, *--explain*, *--output*, *--cacert*, *--tls-name*, *--cert*, *--key*,
*--credentials*, *--runtime*, *--metrics*, *--verbose*.

## shardprof top

Show the requests, and each shard's load and stalls, every second. On a
terminal, ? lists the keys. In a pipe, and with *--json*, reports are appended.

Options: *--name*, *--pid*, *--pegged*, *--shard*, *--cpu*, *--duration*,
*--frequency*, *--stack-size*, *--count*, *--stalls*, *--no-bpf*, *--event*, *--period*,
*--threshold*, *--latency*, *--fail-on*, *--json*, *--all*, *--polling*,
*--class*, *--leaves*, *--raw*, *--cacert*, *--tls-name*, *--cert*, *--key*,
*--credentials*, *--runtime*, *--metrics*, *--verbose*.

## shardprof record

The flight recorder. It keeps counters, stacks at a low rate, and each stall of
17 ms or more, in the folder of *--dir*. It waits for a target that is not
running, and finds a restarted one by name. shardprof-record.service runs it.
To save one profile in a file, use *shardprof -o* _FILE_ instead.

Options: *--name*, *--pid*, *--dir*, *--max-size*, *--textfile*, *--listen*, *--duration*,
*--frequency*, *--stack-size*, *--stalls*, *--no-bpf*, *--threshold*, *--latency*,
*--cacert*, *--tls-name*, *--cert*, *--key*, *--credentials*, *--runtime*,
*--metrics*, *--verbose*.

## shardprof watch

Measure as *record* does, but save only when there is a warning: from 10 s
before the trouble until *-d* seconds after the warning. Then print the
verdict, wait for *--cooldown*, and go on. shardprof-watch.service runs it.

Options: *--name*, *--pid*, *--pegged*, *--shard*, *--dir*, *--max-size*,
*--textfile*, *--for*, *--cooldown*, *--count*, *--duration*, *--frequency*,
*--stack-size*, *--stalls*, *--no-bpf*, *--threshold*, *--latency*, *--fail-on*, *--json*,
*--all*, *--polling*, *--class*, *--leaves*, *--cacert*, *--tls-name*, *--cert*,
*--key*, *--credentials*, *--runtime*, *--metrics*, *--verbose*.

## shardprof report

Given the recorder's folder, list its incidents. With *--at*, *--from* or *--to*,
report on that time. Given a file, report on it; - is standard input. The file
may be compressed, and is one of these:

- A recording. This needs no privileges and no binaries.
- A perf.data. Its binaries must still be in place, or be given with *--debug-file*.
- Folded stacks, the text of *perf script*, a flame graph as SVG, a pprof
  profile, or Redpanda's cpu_profile JSON.
- A scrape of the program's metrics, or Crimson's dump_metrics. Give two for a
  full verdict: one has only gauges.
- A zip or tar archive, or a folder, of such files and of logs. Its nodes are
  ranked, and the worst gets the verdict.

Profiles by other tools do not measure time. So their ledger is in shares of each
thread's samples, and there is no load.

With *--prometheus*, judge the series that this server has kept, for the minute
around *--at* or else for the last minute.

Options: *--at*, *--from*, *--to*, *--since*, *--until*, *--pid*, *--shard*,
*--pegged*, *--threshold*, *--latency*, *--fail-on*, *--json*, *--all*,
*--polling*, *--class*, *--leaves*, *--callers*, *--callees*, *--lines*,
*--raw*, *--explain*, *--output*, *--duration*, *--prometheus*, *--node*, *--cacert*,
*--tls-name*, *--cert*, *--key*, *--credentials*, *--runtime*.

## shardprof diff

Show where two profiles differ by more than chance explains. With one file,
compare the shards of *-s*, or else the hottest shard, with the other shards.
With *--at* twice, compare two times.

Options: *--at*, *--from*, *--to*, *--since*, *--until*, *--pid*, *--shard*,
*--against*, *--json*, *--polling*, *--class*, *--raw*, *--runtime*.

## shardprof describe

Print a runtime description for a reactor that has none, with the evidence for
it. The program must be idle or lightly loaded. It is sampled for 3 s at up to
4,999 Hz. *-s* chooses the shards to learn from.

Options: *--name*, *--pid*, *--shard*, *--duration*, *--frequency*,
*--stack-size*, *--verbose*.

# OPTIONS

_SECONDS_ and _MS_ are a number in that unit, or a duration with its own: 200ms,
30s, 5m, 1h30m or 2d.

_TIME_ is 03:12, '2026-03-04 03:12:05', 2026-03-04T03:12Z or -10m. A time without
a zone is local. docs/recorder.md has more spellings.

*-n*, *--name* _NAME_
	The process, by its name, its executable's or argv[0].

*-p*, *--pid* _PID_
	The process, by its id. Without *-n* and *-p*, it is the host's one reactor.
	For *report* and *diff*, it chooses a process in a perf.data.

*--pegged*
	Profile the shard in trouble: one that is stuck, else one that stalls or
	bursts, else the one with the highest foreground load. With more than four
	shards, a survey of one second first picks four to sample at the full rate.
	It adds any busy shard whose scheduling groups it could not read.

*-s*, *--shard* _LIST_
	Profile these shards, and show the functions of each.

*-C*, *--cpu* _LIST_
	Profile the shards on these CPUs, and list whatever else ran there.

*-d*, *--duration* _SECONDS_
	How long to sample; 5 s by default. *top* and *record* exit after this time.
	Without *-d*, they run until you stop them. *watch* records for this long after each warning.
	For *report*, it is the time between two scrapes that have no clock of their own,
	or the time that *--prometheus* judges.

	If every CPU has a pinned shard, a default run makes its report slowly, to take
	about 2% of each shard's time in all. The report may then come up to 25 s after
	the sampling ends. Ctrl-C hurries it. A default run is a profile of a running
	process without *-d*, *-F*, *-e*, *-c*, *--pegged* or *--paused*.

*-F*, *--frequency* _HZ_
	Samples a second on each shard. The default is 499, lowered when that would
	make over 16,000 a second in all. A run that aims at 2% (see *-d*)
	samples a large program, such as ScyllaDB, at 249.
	For *record* and *watch* it is at most 97, but *record* raises it for 10 s after a warning.

*-e*, *--event* _EVENT_
	Sample on an event other than time, such as page-faults or cache-misses;
	*shardstat*(1) lists them. This gives hot functions and no ledger.

*-c*, *--period* _COUNT_
	Take a sample every _COUNT_ events.

*--paused*
	Start paused. SIGUSR1 to shardprof starts sampling and SIGUSR2 stops it, any
	number of times. The report covers those phases. The run lasts until Ctrl-C or
	the target's exit; *-d* limits it, pauses included. A switch takes a few
	milliseconds, so keep each phase above 0.1 s. Metrics are read at each switch,
	as long as that takes under 2% of the time.

*-o*, *--output* _FILE_
	Also save the profile. The name's ending chooses the format: .shardprof for
	a recording, .html for a page with timeline and flame graph, .json.gz for the
	Firefox Profiler and Perfetto, .folded, .pprof or .pb.gz, or .json.
	Exports include polling unless *--class* says otherwise.
	The file is private, and a symbolic link is not followed. Repeat *-o* to
	write several files.

*--stalls* _MS_|off
	The shortest stall to look for: 2 ms by default, 5 ms for *watch* and 17 ms
	for *record*. A run that aims at 2% (see *-d*) looks from 4 ms in a large
	program. In a stall, a shard's loop stands still.

*--no-bpf*
	Load no BPF program. A real-time thread then reads the shards' heartbeats,
	which costs more. Loops without a heartbeat then have no stalls.

*--stack-size* _BYTES_
	How much stack is copied with each sample: 32768 bytes by default, at most 65528.

*--threshold* _PERCENT_
	The load from which a shard is pegged; 90% by default.

*--latency* _MS_
	The p99 latency above which requests are slow; 50 ms by default. While
	requests are faster than that, trouble that does not affect them is only a note.

*--all*
	Print a row and a finding for each shard. Otherwise one cause is one entry,
	and with over eight shards those that are alike share a row.

*--polling*
	Keep polling among the hot functions.

*--class* _LIST_
	Show and export only these classes: work, kernel, polling, unknown. With
	stalls, only what was seen within stalls.

*--callers*[=_FUNCTION_]
	Add a tree from the hot functions, or from those that match, up to their
	callers. \* in _FUNCTION_ matches anything.

*--callees*[=_FUNCTION_]
	Add a tree from the root, or from the functions that match, down.

*--leaves*
	List the leaf functions, where the samples fell. Otherwise a tree of ten rows
	has the activities and the program's own functions. There, TOTAL is a function
	with all that it calls. SELF is the function with only the libraries and kernel
	code that it calls.

*--raw*
	Show the stacks as they were recorded. Otherwise glue such as futures is merged,
	a lambda reads as the function that wrote it, and recursion is collapsed.

*--lines*
	Add the hottest source lines.

*--explain*
	Add the rule, by file and line, that classified each of a shard's top stacks.
	Also list the stacks that matched no rule, and the rules that matched no stack.

*--at* _TIME_
	The worst incident at that time, or else the seconds around it.

*--from* _TIME_
	Only from that time on. A duration such as 90 or 2m counts from the start of
	the recording. If the application's counters were not read within that part,
	the load comes from the samples.

*--to* _TIME_
	Only up to that time.

*--since* _TIME_
	The same as *--from*.

*--until* _TIME_
	The same as *--to*.

*--prometheus* _URL_
	Read the series from this Prometheus server. The options for TLS and logins
	then apply to it, and so do proxy variables, unless it is on loopback.

*--node* _NAME_
	In a bundle or in Prometheus, report on this node, and not on the worst.

*--against* _LIST_|others
	The shards to compare with; by default all the others.

*--for* _SECONDS_
	How long a warning must last before *watch* records; 5 s by default. Stalls
	and bursts are recorded at once.

*--dir* _DIR_
	The folder to record into. For *watch*, the default is the current one.

*--cooldown* _SECONDS_
	How long to wait after each recording; five minutes by default.

*--max-size* _SIZE_
	Past this size, the oldest recordings are deleted, and no other file. The
	default is 2G for *record*, which keeps incidents longest, and 100M for *watch*.

*--textfile* _FILE_
	Keep this .prom file current, for node_exporter's textfile collector. It has
	the requests, and each shard's load, ledger, activities, stalls and findings.

*--listen* _ADDRESS_:_PORT_
	Serve the figures of *--textfile* at /metrics, over HTTP and without a login.
	Without this option, shardprof listens on nothing.

*--count* _N_
	Exit after this many reports.

*--fail-on* note|warning|critical|never
	Exit with 1 when there is a finding at or above this level.

*--debug-file* _FILE_
	The debug file of a stripped program or library. A file from a different build
	is refused. With *report*, it adds function names to a recording or a profile that lacks them.

*--debug-dir* _DIR_
	Look for debug files here too, by build ID and by name.

*--debuginfod*
	Ask the servers in DEBUGINFOD_URLS for debug files. Without this option, no
	server is asked.

*--json*
	Write JSON.

*--runtime* _NAME_|_FILE_
	Use this runtime description instead of detecting one; none uses none.

*--metrics* _URL_|none
	Where the application's metrics are: a URL, HOST:PORT, or a socket's path if
	the runtime has one. By default shardprof tries the target's own listening
	sockets, at the ports that its flags or its description name. It uses no proxy.
	If several processes match, the one that listens there is taken.

*--tls-name* _NAME_
	Use HTTPS, and expect a certificate for this name. The connection still goes
	to the address that was found or given.

*--cacert* _FILE_
	Use HTTPS, and trust only this authority. The name in the address must be one
	that the server's certificate has.

*--cert* _FILE_
	Use HTTPS, with this client certificate in PEM form.

*--key* _FILE_
	That certificate's key, unencrypted, if it is not in the same file.

*--credentials* _FILE_
	Log in with this file's one line: USER:PASSWORD, or a bearer token. Put
	"Bearer " before a token that has a colon. Valkey takes a password alone too.

*--verbose*
	Say on standard error what each source of figures found, tried and cost. Use
	it to learn why a figure is n/a. With *top* on a terminal, add 2>_FILE_.

*--memory* _SIZE_
	The most memory to use, such as 64M. The default is 256M. It is less when
	memory is short: half of what is free in this command's cgroup, or on the host.
	If the budget is too small, shardprof first drops BPF, then lines and inlined frames.
	Next it samples less often, then it drops function names, and last it takes
	no samples. One remark says what it did.

*-h*, *--help*[=_TOPIC_]
	Show a summary of the options. Each subcommand has its own. The topic tls has
	the options for TLS and logins, symbols has those for debug files in a live
	profile, and all has every option.

*-V*, *--version*
	Show the version.

# PRIVILEGES

Root sees everything. An ordinary user can profile their own process in user
mode: its system time then counts as unknown, and other tasks on its CPUs are not
named.

To time stalls, shardprof loads read-only BPF programs, which need CAP_BPF and
CAP_PERFMON. They are gone when it exits. *--no-bpf* forbids them.

# ENVIRONMENT

*NO_COLOR*
	When set, findings are not coloured on a terminal.

*TZ*
	The zone in which times are read and printed.

# EXIT STATUS

*0*
	Done, even if some figures are n/a.

*1*
	There is a finding at or above *--fail-on*.

*2*
	Nothing could be measured, or a file could not be written. Also when a folder
	has a damaged file, and the other files have no incident.

*watch* exits with the highest status of its recordings. SIGTERM and SIGHUP end a
run as Ctrl-C does.

# EXAMPLES

```
shardprof --pegged
shardprof -n scylla -s 3 -d 30 --json
shardprof -d 30 -o node1.shardprof
shardprof report node1.shardprof --from 10 --to 12 -o spike.html
shardprof diff node1.shardprof -s 3 --against others
shardprof report /var/lib/shardprof-record --at 03:12
shardprof report bundle.zip
shardprof report --prometheus http://127.0.0.1:9090 --at 03:12
```

# SEE ALSO

*shardmap*(1), *shardstat*(1), *perf*(1)
