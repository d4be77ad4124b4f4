# Wraps the portable tree, so it needs no other package. make rpm defines shardkit_version and tree.
Name: shardkit
Version: %{shardkit_version}
Release: 1
Summary: Find the shard in trouble in a thread-per-core program
License: Apache-2.0, and those in /opt/shardkit/share/licenses
AutoReqProv: no

%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

%description
Programs such as ScyllaDB, Redpanda and DPDK poll when idle, so top shows
100%% everywhere. shardkit maps their shards to CPUs, splits each one's time
into polling, kernel and real work, and says which is in trouble and why.

%install
mkdir -p %{buildroot}/opt
cp -a %{tree} %{buildroot}/opt/shardkit
cd %{buildroot}/opt/shardkit
for file in bin/* share/man/man1/* share/bash-completion/completions/*; do
    mkdir -p "%{buildroot}/usr/${file%%/*}"
    ln -sr "$file" "%{buildroot}/usr/$file"
done
install -D -m 644 -t %{buildroot}/usr/lib/systemd/system lib/systemd/system/*

%files
/opt/shardkit
/usr/bin/*
/usr/share/man/man1/*
/usr/share/bash-completion/completions/*
/usr/lib/systemd/system/*
