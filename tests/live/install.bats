#!/usr/bin/env bats
# Installing, into layers over the system's folders that only this file's mount namespace sees.
# bats file_tags=plain,tolerant

load ../common
load live

setup_file() {
    [[ -n ${SHARDKIT_ISOLATED:-} ]] || return 0
    mount -t tmpfs none "$BATS_FILE_TMPDIR"
    for folder in /usr /etc /var/lib/dpkg /var/cache /var/log; do
        mkdir -p "$BATS_FILE_TMPDIR/"{upper,work}"$folder"
        mount -t overlay -o "lowerdir=$folder,upperdir=$BATS_FILE_TMPDIR/upper$folder,workdir=$BATS_FILE_TMPDIR/work$folder" none "$folder" ||
            return 0
    done
    export LAYERED=1
}

teardown_file() {
    ! mountpoint -q "$BATS_FILE_TMPDIR" || umount --lazy "$BATS_FILE_TMPDIR"
}

needs_layers() {
    [[ -n ${LAYERED:-} ]] || skip "it needs overlayfs"
    export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin MAKEFLAGS=
}

# With nothing of the checkout on the PATH: main_job_runs PREFIX
main_job_runs() {
    [[ $(command -v shardprof) == "$1/bin/shardprof" ]]
    start_demo --load 1:work=100
    exits 0 shardprof --pegged -d 1 --json
    holds 'finding("pegged").shard == 1 and .shards[1].top[0].function == "hash_rows"'
    read -ra flags < <(pkg-config --cflags --libs shardkit)
    cc -std=c99 -Wall -Werror "$1/share/shardkit/pegged.c" "${flags[@]}" -o as_c
    c++ -Wall -Werror -x c++ "$1/share/shardkit/pegged.c" "${flags[@]}" -o as_c++
    read -ra flags < <(pkg-config --cflags --libs --static shardkit)
    cc "$1/share/shardkit/pegged.c" "${flags[@]/#-lshardkit/-l:libshardkit.a}" -o with_archive
    finds_hottest() {
        exits 0 "./$1"
        [[ $output == *"hottest: shard 1"*hash_rows* ]]
    }
    side_by_side finds_hottest as_c as_c++ with_archive
    man -w shardprof && test -s "$1/share/bash-completion/completions/shardprof"
}

@test "from the .deb, the main job runs, and removing it leaves nothing" {
    needs_layers
    DPKG_DEB_COMPRESSOR_LEVEL=0 make -s -C "$TOP" deb BUILD="$SHARDKIT_BUILD"
    # In our layer only. Indexing all the manual pages takes longer than the rest of this test.
    sed -i '/ man-db/d' /var/lib/dpkg/triggers/File
    dpkg --force-unsafe-io --path-include '/usr/share/*' -i "$SHARDKIT_BUILD"/shardkit_*.deb
    [[ $(dpkg-query -W -f '${Depends}' shardkit) == *libdw1*libhwloc* ]]
    main_job_runs /usr
    exits 0 shardprof -d 0.3 --json
    holds '.origin.stall_source == "bpf"'
    dpkg --purge shardkit
    [[ ! -e /usr/bin/shardprof && ! -e /usr/share/shardkit ]]
}

@test "from a clone of a git URL and without clang, the main job runs, make dist has all its files, and BPF=no holds" {
    needs_layers
    git -C "$TOP" rev-parse HEAD &>/dev/null || skip "this tree is not a git checkout"
    git clone -q "file://$TOP" clone
    make -s -C clone dist
    diff <(git -C clone ls-files | sort) <(tar -tf clone/build/shardkit-*.tar.gz | grep -v '/$' | cut -d / -f 2- | sort)
    # The test before has installed an optimized build.
    exits 0 make -s -C clone -j"$(nproc)" install CFLAGS=-O0 CLANG=no-such-clang
    [[ $stderr == *"Built without BPF"* ]]
    # Here clang is found. Each row has what make is given, and whether the command then holds the BPF programs.
    for row in :yes BPF=no:no :no; do
        # shellcheck disable=SC2086 # no argument, or one
        make -s -C clone -j"$(nproc)" build/bin/shardprof CFLAGS=-O0 ${row%:*}
        [[ $(grep -q shardkit_switch clone/build/bin/shardprof && echo yes || echo no) == "${row#*:}" ]]
    done
    rm -rf clone
    main_job_runs /usr/local
    exits 0 shardprof -d 0.3 --json
    holds '.origin.stall_source == "reader" and any(.remarks[]; test("this build lacks it"))'
}
