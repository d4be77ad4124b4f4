# Builds for aarch64 and runs the result under qemu-user, with libraries that are unpacked but never installed.

TRIPLE=aarch64-linux-gnu
CROSS=$SHARDKIT_BUILD/aarch64
INCLUDES=(-isystem "$CROSS/root/usr/include" -isystem "$CROSS/root/usr/include/$TRIPLE")

# What the unwinder links, and then the libraries whose headers differ by architecture. Other headers are the host's.
PACKAGES=(libdw-dev libelf-dev zlib1g-dev liblzma-dev libbz2-dev libzstd-dev libiberty-dev
    libhwloc-dev libcurl4-openssl-dev)

# Uses this machine's sources, but lists of its own, and runs none of the hooks that refresh the machine's caches.
private_apt() {
    apt-get -qq -c "$BATS_FILE_TMPDIR/apt/apt.conf" "$@"
}

unpack_libraries() {
    [[ -f $CROSS/unpacked && $(<"$CROSS/unpacked") == "${PACKAGES[*]}" ]] && return
    local state=$BATS_FILE_TMPDIR/apt package
    mkdir -p "$state/lists/partial" "$CROSS/root"
    touch "$state/status"
    cat >"$state/apt.conf" <<END
#clear APT::Architectures;
#clear APT::Update;
APT { Architecture "arm64"; Architectures { "arm64"; }; };
Dir { State "$state"; State::status "$state/status"; Cache "$state"; };
END
    # A source that has no arm64 packages fails the update, and matters only if no other has them.
    private_apt update || true
    private_apt download --print-uris libdw-dev >/dev/null || skip "apt's sources gave no arm64 packages"
    (cd "$state" && private_apt download "${PACKAGES[@]}")
    for package in "$state"/*.deb; do
        dpkg-deb -x "$package" "$CROSS/root"
    done
    echo "${PACKAGES[*]}" >"$CROSS/unpacked"
}

# The makefile's own rules and warnings, without the options of a make that may be running the tests.
cross_make() {
    MAKEFLAGS='' make -C "$TOP" --silent --keep-going -j"$(nproc)" --assume-old=packages BUILD="$CROSS" \
        CC=$TRIPLE-gcc AR=$TRIPLE-ar CFLAGS='-O0 -ffunction-sections' CPPFLAGS= WERROR=-Werror \
        PACKAGE_CFLAGS="${INCLUDES[*]}" "$@"
}

# Dropping unused functions leaves no need for hwloc: build_own_stack OUTPUT [OPTION]...
build_own_stack() {
    cross_make "$CROSS/obj/libinternal.a"
    $TRIPLE-gcc -std=gnu11 -D_GNU_SOURCE -I"$TOP/lib" -I"$TOP/lib/include" "${INCLUDES[@]}" -Wall -Werror \
        -O2 -fomit-frame-pointer -fno-builtin "${@:2}" "$TOP/tests/cross/own_stack.c" "$CROSS/obj/libinternal.a" \
        -L"$CROSS/root/usr/lib/$TRIPLE" -Wl,--gc-sections,-z,now \
        -Wl,-Bstatic -ldw -lelf -lz -llzma -lbz2 -lzstd -liberty -Wl,-Bdynamic -lm -o "$1"
}

# qemu delivers signals between blocks, so make each instruction a block. Version 8.1 renamed the variable.
emulate() {
    local libraries
    libraries=$(dirname "$(realpath "$($TRIPLE-gcc -print-file-name=libc.so.6)")")
    QEMU_SINGLESTEP=1 QEMU_ONE_INSN_PER_TB=1 timeout 120 qemu-aarch64 -cpu max -L "${libraries%/*}" "$@"
}
