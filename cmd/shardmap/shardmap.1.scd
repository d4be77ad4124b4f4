shardmap(1)

# NAME

shardmap - show which CPU each shard of a thread-per-core program runs on

# SYNOPSIS

*shardmap* [*-n* _NAME_ | *-p* _PID_] [*-s* _LIST_] [_OPTION_]...

# DESCRIPTION

Prints "shard: _N_, cpu: _LIST_" for each shard, in order, as seastar-cpu-map.sh
does. The list is the reactor thread's own affinity, written as *taskset*(1)
writes it. It needs no privileges, except to find another user's metrics.

With neither *-n* nor *-p*, the candidates are all the host's reactors. Of
several, the newest is mapped and the rest are named on standard error.

# OPTIONS

*-n*, *--name* _NAME_
	The process, by its name, its executable's or argv[0]. Reactors are
	preferred among the matches.

*-p*, *--pid* _PID_
	The process, by its id or one of its threads'.

*-s*, *--shard* _LIST_
	Only these shards, such as 0 or 2,4-7.

*-a*, *--all*
	Map every match. Each starts with a line "process: _NAME_, pid: _PID_".

*-l*, *--long*
	A table of thread, CPU, core, SMT siblings, package, NUMA node and the
	application's utilization gauge. A place is n/a unless all the shard's CPUs
	share it. Numbers are the kernel's, as in *lscpu -e -y*.

*--cpus*
	Only the list of the shards' CPUs.

*--tree*
	Draw packages, nodes and cores, with their shards and the IRQs that fire over
	1,000 times a second in a quarter-second window.

*--json*
	Write JSON.

*--runtime* _NAME_|_FILE_
	Use this runtime description instead of detecting one; none uses none.

*--metrics* _URL_|none
	Where the application's metrics are, for *--long*.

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

*--sysroot* _DIR_
	Read proc/ and sys/ from a saved tree. Its topology is topology.xml there.

*--topology* _FILE.xml_
	Use a topology saved by *lstopo*(1).

*--memory* _SIZE_
	The most memory to use, such as 64M. The default is 256M. It is less when
	memory is short: half of what is free in this command's cgroup, or on the host.

*-h*, *--help*[=_TOPIC_]
	Show a summary of the options. The topic tls has those for TLS and logins, and
	all has every option.

*-V*, *--version*
	Show the version.

# EXIT STATUS

0 when done, and 2 when there is no such process or shard, or it is no reactor.

# EXAMPLES

```
shardmap -n scylla -s 0
perf top -C "$(shardmap -n scylla -s 3 --cpus)"
```

# SEE ALSO

*shardcheck*(1), *shardprof*(1)
