#!/usr/bin/env bats
# The portable archive, the RPM and the image, each in a root that has nothing else.
# bats file_tags=plain,tolerant

load ../common
load live

setup_file() {
    [[ -z ${SHARDKIT_ISOLATED:-} ]] || MAKEFLAGS='' make -s -C "$TOP" -j"$(nproc)" rpm image BUILD="$SHARDKIT_BUILD"
}

# Runs a command in the folder "root", with /proc and /sys as a container has them, and nothing else mounted.
in_root() {
    mkdir -p root/{proc,sys}
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount sh -c 'mount -t proc none root/proc && mount --rbind /sys root/sys && exec chroot root "$@"' - "$@"
}

does_main_job() {
    exits 0 in_root "$@" --pegged -d 1 --json
    holds 'finding("pegged").shard == 1 and (.shards[1] | .load_source == "counter" and .top[0].function == "hash_rows" and .loop_delay)'
}

@test "the archive does the main job beside a static shell, from any folder and through a link" {
    archive=$(echo "$SHARDKIT_BUILD"/shardkit-*-linux-*.tar.gz)
    (($(stat -c %s "$archive") < 20000000))
    mkdir -p root/bin "root/a b:c"
    cp "$(command -v busybox)" root/bin/sh
    tar -xf "$archive" -C "root/a b:c"
    top=/$(cd root && echo a*/shardkit-*)
    ln -s "$top/bin/shardprof" root/bin/linked
    start "root$top/bin/sharddemo" --cpuset "$CPU0,$CPU1" --load 1:work=100
    does_main_job /bin/linked
    exits 0 in_root "$top/bin/shardmap" --json
    holds '[.processes[0].shards[].shard] == [0, 1]'
    exits 0 in_root "$top/bin/shardcheck" -d 0.2 --fail-on never
    exits 0 in_root "$top/bin/shardstat" 0.2 1
    for packer in xz zstd; do
        exits 0 in_root "$top/bin/shardstall" --json < <("$packer" <"$TOP/tests/data/stalls/real.log")
        holds '.stalls == 9'
    done
    [[ $(chroot root /bin/sh -c /bin/linked\ --version) == "shardprof (shardkit) "* ]]
    env -i A=b LD_LIBRARY_PATH=/none "root$top/bin/shardprof" -- /bin/cp /proc/self/environ environment >/dev/null
    [[ $(tr '\0' ' ' <environment) == "A=b LD_LIBRARY_PATH=/none " ]]
    for name in shardkit libc6 libcurl4 libarchive-dev common-licenses/LGPL-2.1; do
        test -s "root$top/share/licenses/$name"
    done
}

@test "the RPM needs no other package, and its commands do the main job" {
    mkdir root
    package=$(echo "$SHARDKIT_BUILD"/shardkit-*.rpm)
    run -1 grep -v '^rpmlib' < <(rpm --dbpath "$PWD/db" -qp --requires "$package")
    rpm2cpio "$package" | (cd root && cpio --extract --make-directories --quiet)
    start_demo --load 1:work=100
    does_main_job /usr/bin/shardprof
    test -s root/usr/share/man/man1/shardprof.1 -a -s root/usr/lib/systemd/system/shardprof-record.service
}

@test "the image does the main job on another user's process, with just the capabilities that the manual gives" {
    mkdir layout && tar -xf "$SHARDKIT_BUILD"/shardkit-*.oci.tar -C layout
    jq -e '.manifests[0].annotations["io.containerd.image.name"] | test("/shardkit:[0-9.]+$")' layout/index.json
    umoci unpack --image "layout:$(shardprof --version | cut -d ' ' -f 3)" bundle
    mv bundle/rootfs root
    [[ $(jq -c .process.args bundle/config.json) == '["shardprof","--pegged"]' ]]
    capabilities=$(grep -o -- '--cap-add [A-Z_]*' "$TOP/docs/install.md" | sed 's/.* /,+/' | tr -d '\n' | tr '[:upper:]' '[:lower:]')
    share_with_user sharddemo
    start "${AS_USER[@]}" sharddemo --cpuset "$CPU0,$CPU1" --load 1:work=100
    # chroot takes one more, so setpriv runs within, by the image's own loader.
    cp "$(command -v setpriv)" "$(ldd "$(command -v setpriv)" | grep -o '/[^ ]*libcap-ng[^ ]*')" root/tmp
    does_main_job /opt/shardkit/lib/ld.so --library-path /opt/shardkit/lib:/tmp /tmp/setpriv --no-new-privs \
        --bounding-set "-all$capabilities" /usr/bin/shardprof
    [[ -z $stderr ]]
}
