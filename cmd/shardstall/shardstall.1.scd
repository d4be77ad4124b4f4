shardstall(1)

# NAME

shardstall - count, group and decode the stalls in Seastar logs

# SYNOPSIS

*shardstall* [*-e* _BINARY_ | *-n* _NAME_ | *-p* _PID_] [_OPTION_]... [_LOG_]...

*shardstall -e* _BINARY_ _0xADDRESS_...

# DESCRIPTION

Reads "Reactor stalled" reports from files, gzip files or standard input, in the
one-line and multi-line forms of ScyllaDB, Redpanda and Crimson, behind any log
prefix. It groups the stalls by stack and ranks the groups by total time.

The detector reports a stall again each time it has doubled. Reports on one
shard that grow by 1.4 to 2.6 times, in time and under the same callers, count as
one stall of the last length, which is a lower bound. Traces that both stop
inside one library are taken to have the same callers. The count is "at least"
when the log was rate-limited or a gzip file ends early. The detector's own
frames are hidden.

With the program, frames get functions, lines and inlined calls, and stalls are
grouped by function. A log that names another build ID is refused. Some releases
print a library's offsets without its path; a caller's address that does not
end a call in the program is marked [library]. Without the program, stalls are
grouped by address.

Given addresses or a pasted backtrace instead of a log, it decodes those.

# OPTIONS

*-e*, *--executable* _BINARY_
	The program that wrote the log, or its debug file.

*-n*, *--name* _NAME_
	Use the executable of this running process, even if it was replaced.

*-p*, *--pid* _PID_
	The same, by its id.

*-s*, *--shard* _LIST_
	Only the stalls of these shards.

*-f*, *--follow*
	Print each stall once it is over, and the totals at the end or on Ctrl-C.

*--decode*
	Only decode every address in standard input.

*--kallsyms* _FILE_
	A copy of /proc/kallsyms from the same boot, for kernel stacks. The log does
	not say whose a kernel stack is; it is given to the report before it.

*--top* _N_
	How many groups to print; 10 by default. JSON has all.

*--full-names*
	Keep template arguments.

*-o*, *--output* _FILE_
	Also save a flame graph as .html, or stacks as .folded or .pprof, with a
	sample for each millisecond. Repeat *-o* to write several files.

*--debug-file* _FILE_
	The stripped program's debug file. One of another build is refused.

*--debug-dir* _DIR_
	Look for debug files here too.

*--debuginfod*
	Ask the servers in DEBUGINFOD_URLS for debug files.

*--json*
	Write JSON.

*--memory* _SIZE_
	The most memory to use, such as 64M. The default is 256M, or half of what our
	cgroup and the host have left if that is less.

*-h*, *--help*
	Show a summary of the options.

*-V*, *--version*
	Show the version.

# EXIT STATUS

0 when done, with or without stalls; 2 when an input cannot be used.

# EXAMPLES

```
journalctl -u scylla-server | shardstall -n scylla
journalctl -f | shardstall --follow -n scylla
shardstall -e scylla.debug -o stalls.html node1.log.gz
shardstall -e scylla 0x2b71c4 0x8122ca
```

# SEE ALSO

*shardprof*(1), *addr2line*(1)
