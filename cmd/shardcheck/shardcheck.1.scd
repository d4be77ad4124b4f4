shardcheck(1)

# NAME

shardcheck - audit where shards run, and what shares their CPUs

# SYNOPSIS

*shardcheck* [*-n* _NAME_ | *-p* _PID_] [*--expect* _CPUS_|_MAP_] [_OPTION_]...

*shardcheck --show* [*--children*] *-p* _PID_

# DESCRIPTION

Checks one application, or with neither *-n* nor *-p* every reactor on the host:
pinning, shared CPUs, configured against actual CPUs, quotas, other tasks, SMT
siblings, interrupts, NUMA placement and host settings. Each finding comes with
the command or setting that fixes it. shardcheck itself changes nothing.

What passed is listed at the end, and so is what could not be checked.

# OPTIONS

*-n*, *--name* _NAME_
	The processes of this name.

*-p*, *--pid* _PID_
	The process, by its id.

*-s*, *--shard* _LIST_
	Leave out findings about other shards.

*--children*
	The process with all its descendants. They need not be reactors: busy
	threads that are confined to too few CPUs while another is idle are
	reported as shared-cpu.

*--show*
	Only list every thread's affinity, as list and as hex mask. It works on any
	process.

*--expect* _CPUS_|_MAP_
	With a list such as 0-15:2, or a mask that starts with 0x: the shards must be
	pinned one each within that set. With a map such as 0=2,1=4: there must be
	exactly these shards, on exactly these CPUs.

*--expect-mask* _MASK_
	The same for a bare mask such as ff, or one in groups of eight digits such as
	ffff0000,00000000.

*-d*, *--duration* _SECONDS_
	How long to watch for other tasks and interrupts; 0.5 s by default. It may
	have a unit: 200ms, 30s or 5m.

*--snapshot* _FILE_
	Save all that was read as a tar file. Unpack it on any machine, and give the
	folder to *--sysroot* with the same options, to get the same findings. It holds
	the names of all the host's processes and threads. It has no environment
	variables, and only those flags that the runtime description names.

*--fail-on* note|warning|critical|never
	The level from which a finding makes the exit status 1; warning by default.

*--all*
	Print each shard's finding. Otherwise one cause is one entry.

*--json*
	Write JSON.

*--runtime* _NAME_|_FILE_
	Use this runtime description instead of detecting one; none uses none.

*--sysroot* _DIR_
	Read proc/ and sys/ from a saved tree.

*--topology* _FILE.xml_
	Use a topology saved by *lstopo*(1).

*--verbose*
	Say on standard error what was found, and what could not be read. Use it to
	learn why a check was skipped.

*--memory* _SIZE_
	The most memory to use, such as 64M. The default is 256M. It is less when
	memory is short: half of what is free in this command's cgroup, or on the host.

*-h*, *--help*[=_TOPIC_]
	Show a summary of the options.

*-V*, *--version*
	Show the version.

# EXIT STATUS

0 when nothing reaches *--fail-on*; 1 when something does; 2 when there is
nothing to check.

# EXAMPLES

```
shardcheck
shardcheck -n scylla --expect 1-15,17-31
shardcheck --snapshot node.tar
mkdir node && tar -xf node.tar -C node && shardcheck --sysroot node
```

# SEE ALSO

*shardmap*(1), *shardprof*(1), *taskset*(1)
