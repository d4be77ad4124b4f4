shardprof(1)

# NAME

shardprof - say which shard is in trouble, and where its time goes

# SYNOPSIS

*shardprof* [*-n* _NAME_ | *-p* _PID_] [*--pegged* | *-s* _LIST_ | *-C* _LIST_] [_OPTION_]...

*shardprof report* [_OPTION_]... _FILE_

# DESCRIPTION

Over one window, shardprof reads the application's own counters, the kernel's
accounting and stack samples. From these it prints each shard's time ledger, the
findings with their next steps, and the hottest shard's functions. It changes
nothing in the target. Ctrl-C ends the window early and reports what there is.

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
All its user time counts as work.

# SUBCOMMANDS

*report* _FILE_
	Classify folded stacks whose first frame is the thread's name; - is standard
	input. They have no times, so the ledger is in shares of each thread's
	samples, and there is no load.

# OPTIONS

*-n*, *--name* _NAME_
	The process, by its name, its executable's or argv[0].

*-p*, *--pid* _PID_
	The process, by its id. With neither, it is the host's one reactor.

*--pegged*
	Profile the shard with the highest load, and say so if it is not pegged.
	With more than four shards, a one-second survey first picks four candidates.

*-s*, *--shard* _LIST_
	Profile these shards, and show the functions of each.

*-C*, *--cpu* _LIST_
	Profile the shards on these CPUs, and list whatever else ran there.

*-d*, *--duration* _SECONDS_
	The window; 5 by default. Takes ms, s, m and h.

*-F*, *--frequency* _HZ_
	Samples a second on each shard. The default is 499, lowered when that would
	make over 16,000 a second in all.

*--stack-size* _BYTES_
	How much stack is copied with each sample: 32768 by default, at most 65528.

*--threshold* _PERCENT_
	The load from which a shard is pegged; 90 by default.

*--polling*
	Keep polling among the hot functions.

*--fail-on* note|warning|critical|never
	Exit with 1 when there is a finding at or above this level.

*--json*
	Write JSON.

*--runtime* _NAME_|_FILE_
	Use this runtime description instead of detecting one.

*--metrics* _URL_|none
	Where the application's metrics are. By default shardprof tries the sockets
	that the target itself listens on, at the ports that its flags or its
	description name, and uses no proxy.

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

# EXIT STATUS

0 when done, even if a witness was missing; 1 as *--fail-on* says; 2 when
nothing could be measured.

# EXAMPLES

```
shardprof --pegged
shardprof -n scylla -s 3 -d 30 --json
shardprof report --runtime scylla stacks.folded
```

# SEE ALSO

*shardmap*(1), *shardstat*(1), *perf*(1)
