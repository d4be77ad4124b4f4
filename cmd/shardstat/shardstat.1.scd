shardstat(1)

# NAME

shardstat - show each shard's or thread's time by state, interval after interval

# SYNOPSIS

*shardstat* [*-n* _NAME_ | *-p* _PID_ | *-t* _TID_] [_OPTION_]... [_INTERVAL_ [_COUNT_]]

*shardstat* [_OPTION_]... [_INTERVAL_ [_COUNT_]] -- _COMMAND_...

*shardstat* *--prometheus* _URL_ [_OPTION_]... [_INTERVAL_ [_COUNT_]]

# DESCRIPTION

Prints a row for each shard, or for each thread of any other process, every
_INTERVAL_ seconds, _COUNT_ times or until interrupted. Without _INTERVAL_ it
reports one second. At the end it gives the mean and the peak interval. It takes
no stack samples. 100% is one CPU. _INTERVAL_ and _SECONDS_ may have a unit:
200ms, 30s, 5m or 1h30m.

With a _COMMAND_, it runs it, follows all its descendants until it ends, and
exits with its status.

*UTIL*, *LOAD*
	The application's own gauge, and the rise of its busy counter. For a
	program that never spins, LOAD is 100% less SLEEP.

*USR*, *SYS*, *WAIT*, *SLEEP*
	In user mode, in the kernel, waiting for a CPU, and the rest. They sum to
	100. WAIT includes time held back by a quota, and the thread's share of
	what a hypervisor took of its last CPU. SLEEP includes the time before a
	new thread began.

*LOCK*
	The part of SLEEP in a futex: a mutex or a condition variable. It is
	estimated from about 20 checks a second, or fewer with over 16 active
	threads. It is n/a for another user's process.

*IO*
	The part of SLEEP spent waiting for a disk. It is n/a unless
	kernel.task_delayacct is on, and stays 0 for a thread that started before it
	was switched on.

*VCSW/s*, *ICSW/s*, *MIGR/s*, *MINFLT/s*, *MAJFLT/s*
	Voluntary and involuntary switches, moves between CPUs, and page faults.

The row [exited] holds what was used by threads and processes that ended within
the interval. It misses children whose parent ignores SIGCHLD.

# OPTIONS

*-n*, *--name* _NAME_
	The process, by its name, its executable's or argv[0].

*-p*, *--pid* _PID_
	The process, by its id. Without *-n* and *-p*, it is the host's one reactor.

*-s*, *--shard* _LIST_
	Only these shards.

*--threads*
	A row for every thread of a reactor, not only for its shards.

*-t*, *--tid* _TID_
	Only this thread.

*--children*
	The process with all its descendants.

*--files*
	For each thread and descriptor, the share of time in read calls and in write
	calls, the bytes, and the path or socket. fsync counts as writing. Mapped
	files, AIO and io_uring are not seen; for those use *--io*. It needs root.

	*Cost:* about 2 microseconds on each of the target's read and write calls, and
	0.1 to 0.2 microseconds on every system call of every process on the host.
	A new thread is traced from within 50 ms of its start.

*--io*
	The application's disk requests, by shard, class and mount point, from its
	metrics. QUEUE-ms is the mean wait in its own queue, and DISK-ms the mean
	time after that. QUEUED is the mean length of the queue. With over 16 rows,
	each class has a row for all shards and one for the worst, unless *--all*.

*--counters*[=_LIST_]
	Count events on each thread: by default cycles, instructions (with IPC),
	cache-misses and syscalls. Also cache-references, branches, branch-misses,
	page-faults, minor-faults, major-faults, context-switches, cpu-migrations,
	cpu-clock and task-clock. Counts are scaled when the hardware is shared, and
	n/a where the machine has no such counter. It needs root, and counting syscalls
	costs as much as *--files*.

*--machine*
	100% is all the machine's CPUs.

*--textfile* _FILE_
	After each interval, also replace this .prom file with each shard's load,
	ledger and findings, for node_exporter's textfile collector.

*--prometheus* _URL_
	Read no process here, and rank the shards of all the nodes that this server
	scrapes. OTHERS is the median load of the same process's other shards. The
	last line is the command to run on the worst node. The options for TLS and
	logins then apply to this server.

*--window* _SECONDS_
	With *--prometheus*: the load over this long; by default a minute.

*--top* _N_
	With *--prometheus*: how many shards to print; by default 20. JSON has all.

*--all*
	Print a row for each shard. Otherwise, with over eight shards, those that are
	alike share a row with their mean.

*--json*
	Write a line of JSON for each interval, and no summary.

*--runtime* _NAME_|_FILE_
	Use this runtime description instead of detecting one; none uses none.

*--metrics* _URL_|none
	Where the application's metrics are: a URL, HOST:PORT or a socket's path.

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
	"Bearer " before a token that has a colon.

*--verbose*
	Say on standard error what each source of figures found, tried and cost. Use
	it to learn why a figure is n/a.

*--memory* _SIZE_
	The most memory to use, such as 64M. The default is 256M. It is less when
	memory is short: half of what is free in this command's cgroup, or on the host.

*-h*, *--help*[=_TOPIC_]
	Show a summary of the options. The topic tls has those for TLS and logins, and
	all has every option.

*-V*, *--version*
	Show the version.

# EXIT STATUS

0 when done, or the command's status; 2 when nothing could be measured.

# EXAMPLES

```
shardstat 1
shardstat -n nginx --children --files 5 1
shardstat -- make -j8
shardstat --prometheus http://localhost:9090
```

# SEE ALSO

*shardprof*(1), *pidstat*(1), *vmstat*(8)
