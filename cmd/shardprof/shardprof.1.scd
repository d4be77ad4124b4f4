shardprof(1)

# NAME

shardprof - say why requests fail or wait, and where each shard's time goes

# SYNOPSIS

*shardprof* [*-n* _NAME_ | *-p* _PID_] [*--pegged* | *-s* _LIST_ | *-C* _LIST_] [_OPTION_]...

*shardprof* [_OPTION_]... -- _COMMAND_...

*shardprof record* *--dir* _DIR_ [_OPTION_]...

*shardprof report* [_OPTION_]... _FILE_|_DIR_

*shardprof diff* [_OPTION_]... _FILE_|_DIR_ [_FILE_]

*shardprof top* | *watch* [_OPTION_]...

*shardprof describe* *-p* _PID_ [_OPTION_]...

# DESCRIPTION

Over one window, shardprof reads the application's own counters, the kernel's
accounting, the target's sockets and stack samples. From these it prints what
clients get, the findings with their causes and next steps, each shard's time
ledger, and the hottest shard's functions. It changes nothing in the target.
Ctrl-C ends the window early and reports what there is.

"No warnings" means that requests were checked, and are served. Where the program
does not tell about them, the verdict says that only the reactor was checked.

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
All its user time counts as work. A pinned thread of it that never sleeps may be
polling, and so is not called pegged.

With a _COMMAND_, shardprof runs it, follows its threads and children until it
ends, and exits with its status. Threads under 5% of the run are pooled by name.
If it turns out to be a reactor, its metrics are read now and then, since it may
end at any time. Such a run does not tell blocked time from sleep.

# SUBCOMMANDS

*report* _FILE_
	Report on a recording, with no privileges and no binaries; on a perf.data
	made with --call-graph=dwarf or -g, whose binaries must still be in place; or
	on folded stacks whose first frame is the thread's name. - is standard input.
	The last two have no measure of time, so their ledger is in shares of each
	thread's samples, and there is no load.

*record* *--dir* _DIR_
	The flight recorder. Until it is stopped, or for *-d* seconds, keep counters,
	stacks at a low rate, and each stall of 17 ms or more. It waits for a target
	that is not running, and finds a restarted one by name.
	shardprof-record.service runs it.

*report* _DIR_
	List the recorder's incidents. With *--at*, *--from* or *--to*, report on
	that time.

*diff* _FILE_ [_FILE_]
	Show what runs in the first profile that does not in the second, where the
	difference is more than chance explains. With one file, compare the shards of
	*-s*, or else the hottest, with their peers. With *--at* twice, compare two
	times.

*top*
	Show the requests, and each shard's load and stalls, every second. On a
	terminal, ? lists the keys. In a pipe, and with *--json*, reports are appended.

*watch*
	Measure as *record* does, and save only when there is a warning: from 10 s
	before the trouble until *-d* seconds after the warning. Then print the
	verdict, rest, and go on. shardprof-watch.service runs it.

*describe*
	Print a runtime description for a reactor that none knows, with its evidence.
	The program must be idle or lightly loaded. It samples for 3 s at up to
	4,999 Hz. *-s* chooses the shards to learn from.

# OPTIONS

*-n*, *--name* _NAME_
	The process, by its name, its executable's or argv[0].

*-p*, *--pid* _PID_
	The process, by its id. With neither, it is the host's one reactor.

*--pegged*
	Profile the shard in trouble: one that is stuck, else one that stalls or
	bursts, else the one with the highest foreground load. With more than four
	shards, a one-second survey first picks four to sample at the full rate,
	and any busy shard whose scheduling groups it could not read.

*-s*, *--shard* _LIST_
	Profile these shards, and show the functions of each.

*-C*, *--cpu* _LIST_
	Profile the shards on these CPUs, and list whatever else ran there.

*-d*, *--duration* _SECONDS_
	The window; 5 by default. Takes ms, s, m and h.

*-F*, *--frequency* _HZ_
	Samples a second on each shard. The default is 499, lowered when that would
	make over 16,000 a second in all. For *record* and *watch* it is at most 97.

*-e*, *--event* _EVENT_
	Sample on an event other than time, such as page-faults or cache-misses;
	*shardstat*(1) lists them. This gives hot functions and no ledger.

*-c*, *--period* _COUNT_
	Take a sample every _COUNT_ events.

*--paused*
	Start idle. SIGUSR1 to shardprof starts sampling and SIGUSR2 stops it, any
	number of times. The window is those phases laid end to end, and lasts until
	Ctrl-C or the target's exit; *-d* limits the whole run, pauses included. A
	switch takes some milliseconds, so keep phases above 0.1 s. Metrics are read
	at each switch, as long as that takes under 2% of the time.

*-o*, *--output* _FILE_
	Also save the profile. The name's ending chooses the format: .shardprof for
	a recording, .html for a page with timeline and flame graph, .json.gz for the
	Firefox Profiler and Perfetto, .folded, .pprof or .pb.gz, or .json.
	Exports include polling unless *--class* says otherwise.
	The file is private, and a symbolic link is not followed. Repeat *-o* to
	write several files.

*--stalls* _MS_|off
	The shortest stall to look for: 2 by default, 5 for *watch* and 17 for
	*record*. A stall is a stretch in which a
	shard's loop stands still. Looking costs about 1% of one CPU.

*--stack-size* _BYTES_
	How much stack is copied with each sample: 32768 by default, at most 65528.

*--threshold* _PERCENT_
	The load from which a shard is pegged; 90 by default.

*--latency* _MS_
	The p99 above which requests are slow; 50 by default. While they are served
	within it, trouble that they do not feel is only a note.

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
	List the leaf functions, where the samples fell. Otherwise the list has the
	program's own functions of 1% or more. TOTAL is a function with all that it
	calls. SELF leaves out the program's other functions, and keeps libraries
	and the kernel.

*--lines*
	Add the hottest source lines.

*--explain*
	Add which rule, by file and line, classified each profiled shard's top
	stacks, the stacks that matched none, and the rules that matched nothing.

*--at* _TIME_
	For *report* and *diff*: the worst incident at that time, or else the seconds
	around it. Type 03:12, '2026-03-04 03:12', 2026-03-04T03:12Z or -10m. A time
	without a zone is local.

*--from* _TIME_
	For *report* and *diff*: only from that time. A number is seconds from the
	start. Where the application's counters were not read within that part, the
	load comes from the samples.

*--to* _TIME_
	And only up to then.

*--against* _LIST_|others
	For *diff*: the shards to compare with; by default all the others.

*--for* _SECONDS_
	For *watch*: how long a warning must last; 5 by default. Stalls and bursts
	need not last.

*--dir* _DIR_
	For *record* and *watch*: where to record. The default of *watch* is the
	current directory.

*--cooldown* _SECONDS_
	For *watch*: how long to wait after each recording; five minutes by default.

*--max-size* _SIZE_
	For *record* and *watch*: past this, they delete their oldest recordings, and
	no other file. The default is 2G for *record*, which keeps incidents longest,
	and 100M for *watch*.

*--textfile* _FILE_
	For *record* and *watch*: keep the requests, and each shard's load, ledger,
	activities, stalls and findings in this .prom file, for node_exporter's textfile collector.

*--count* _N_
	For *watch* and *top*: exit after this many reports.

*--fail-on* note|warning|critical|never
	Exit with 1 when there is a finding at or above this level.

*--debug-file* _FILE_
	The debug file of a stripped program or library. One of another build is
	refused. With *report*, it names a recording after the fact.

*--debug-dir* _DIR_
	Look for debug files here too, by build ID and by name.

*--debuginfod*
	Ask the servers in DEBUGINFOD_URLS for debug files. Nothing else does.

*--json*
	Write JSON.

*--runtime* _NAME_|_FILE_
	Use this runtime description instead of detecting one; none uses none.

*--metrics* _URL_|none
	Where the application's metrics are. By default shardprof tries the sockets
	that the target itself listens on, at the ports that its flags or its
	description name, and uses no proxy. HOST:PORT will do, and so will a socket's
	path for a runtime that has one. Of several processes that match, the one that
	listens there is taken.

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

*--memory* _SIZE_
	The most memory to use, such as 64M. The default is 256M, or half of what our
	cgroup and the host have left if that is less.
	When memory is short, these are given up in turn: lines and inlined frames,
	ring size and rate, function names, samples. One remark says which.

*-h*, *--help*
	Show a summary of the options.

*-V*, *--version*
	Show the version.

# PRIVILEGES

Root sees everything. An ordinary user can profile their own process in user
mode: its system time then counts as unknown, and rivals are not named.

# ENVIRONMENT

*NO_COLOR*
	When set, findings are not coloured on a terminal.

*TZ*
	The zone in which times are read and printed.

# EXIT STATUS

0 when done, even if a witness was missing; 1 as *--fail-on* says; 2 when
nothing could be measured or the file could not be written, or when a folder has
a damaged file and no incident in the others. *watch* exits with the highest status of its recordings. SIGTERM and SIGHUP end a run as Ctrl-C
does.

# EXAMPLES

```
shardprof --pegged
shardprof -n scylla -s 3 -d 30 --json
shardprof -d 30 -o node1.shardprof
shardprof report node1.shardprof --from 10 --to 12 -o spike.html
shardprof diff node1.shardprof -s 3 --against others
shardprof report /var/lib/shardprof-record --at 03:12
```

# SEE ALSO

*shardmap*(1), *shardstat*(1), *perf*(1)
