# shellcheck shell=bash disable=SC2016 # quoted code is for the nodes
# From the source or a release to a job, on nodes that have nothing. `make test-cluster` makes dist/ first.

# The nodes lose the checkout, the built programs and the directory `private`, where the launcher lies.
bare_nodes() {
    local node
    for node; do lab hide "$node" mpilite "$STAGE/mpi" "$SOURCE/dist" private; done
}

unpack_release() {
    mkdir private
    tar -xf "$SOURCE/dist/$(mpilite --version | tr ' ' -).tar.gz" -C private --strip-components 1
    ln -s mpilite.x86_64 private/mpilite
}

expect_staged_mpi_job() {
    use_mpi ompi4
    bare_nodes n1 n2
    not on n1 test -e "$1" -o -e "$MPI/basic"
    run "$1" -host n1:2,n2 --stage "$MPI/basic" ./basic allreduce
    expect_success
    expect_allreduce 2 2 1
    expect_clean
}

test_installed_from_a_clone_without_musl() { # limit=240
    # A commit of the files as they are now, committed or not.
    git init -q --bare origin
    git --git-dir origin --work-tree "$SOURCE" add -A
    git --git-dir origin --work-tree "$SOURCE" -c user.name=test -c user.email=test@localhost commit -qm test
    git clone -q origin clone
    mkdir tools
    ln -s /usr/bin/{make,cc,as,ld,mkdir,install,ln,nproc,readlink} tools
    PATH=$PWD/tools make -s -j 2 -C clone install-links PREFIX="$PWD/private" >log 2>&1 || fail "$(<log)"
    expect_file log
    expect_equal "$(git -C clone status --short)" ''
    expect_staged_mpi_job private/bin/mpirun
}

# With that distribution's libc, headers and make, and a compiler of its time.
test_built_on_an_old_distribution() { # limit=240 each=glibc2.17,glibc2.28
    local bin=$MPI_ROOT/$1/bin
    [[ -e $bin/make ]] || skip "$1 is not installed; run 'make setup-all'"
    mkdir private
    "$bin/make" -s -j 2 -C "$SOURCE" BUILD="$PWD/build" BINARY="$PWD/private/mpilite" \
        CC="$bin/x86_64-conda-linux-gnu-gcc" >log 2>&1 || fail "$(<log)"
    expect_file log
    expect_match <(file private/mpilite) 'statically linked'
    # A name service would make the binary load each node's own libc.
    not grep -q _nss_ private/mpilite
    expect_staged_mpi_job private/mpilite

    # These use the calls that the old headers lack: helpers, a terminal, timers, and signals by descriptor.
    start private/mpilite --pty --events events -host n1,n2 sh -c 'test -t 1 && echo up; sleep 600 & wait'
    wait_for 30 has_lines 2 up "$JOB_OUT"
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_clean
}

test_built_without_a_static_libc() { # limit=240
    use_mpi ompi4
    mount -n --bind /dev/null "$(cc -print-file-name=libc.a)"
    mkdir private
    make -s -j 2 -C "$SOURCE" BUILD="$PWD/build" BINARY="$PWD/private/mpilite" CC=cc CFLAGS=-O0 >log 2>&1 || fail "$(<log)"
    expect_file log "$PWD/private/mpilite: there is no static libc (glibc-static or musl), so each node needs this libc or a later one"
    expect_match <(file private/mpilite) 'dynamically linked'
    expect_staged_mpi_job private/mpilite
}

test_unpacked_from_a_release() {
    unpack_release
    (cd private && sha256sum --check SHA256SUMS) >checked
    expect_file checked mpilite.{x86_64,aarch64,armhf,riscv64,1}': OK'
    file -b private/mpilite.{x86_64,aarch64,armhf,riscv64} >types
    expect_match types {x86-64,aarch64,'ARM, EABI5',RISC-V}'.*statically linked'
    expect_equal "$(find private -name 'mpilite.*' -size +768k)" ''
    expect_staged_mpi_job private/mpilite
}

# The compiler makes files of as many bytes as its first argument says.
test_make_dist_refuses_a_release_that_is_too_large() { # nodes=1
    printf '%s\n' '#!/bin/sh' 'size=$1; while [ "$1" != -o ]; do shift; done; truncate -s "$size" "$2"' |
        install /dev/stdin compiler
    on head cp "$SOURCE"/{Makefile,mpilite.c} .
    run make -s dist-mpilite.armhf CC_armhf="$PWD/compiler 786432"
    expect_success
    run make -s dist-mpilite.armhf CC_armhf="$PWD/compiler 786433"
    expect_status 2
    expect_match "$ERR" 'dist/mpilite.armhf has 786433 bytes, and a release may have 786432'
    run make -s dist-mpilite.armhf CC_armhf=absent
    expect_status 2
    expect_match "$ERR" "there is no absent; run 'make setup-all'"
}

test_aarch64_release_is_linked_with_the_fix_for_the_cortex_a53() { # nodes=1
    on head cp "$SOURCE"/{Makefile,mpilite.c} .
    printf '%s\n' '#!/bin/sh' 'echo "$*" >last; while [ "$1" != -o ]; do shift; done; touch "$2"' |
        install /dev/stdin compiler
    run make -s dist-mpilite.aarch64 CC_aarch64="$PWD/compiler"
    expect_success
    expect_match last '--fix-cortex-a53-843419.* -o dist/mpilite.aarch64 '
}

# emulate NODE MACHINE QEMU: the node says that it has this CPU, and runs under QEMU the binary that it is sent.
# Without binfmt_misc that takes a `head` which keeps the bytes, and writes a script of their size in their place.
emulate() {
    local received=$PWD/$1.received
    # The last run puts the bytes back, for the agent to pass on.
    cat >"$1.wrapper" <<TEXT
[ "\$2" != sent ] || { rm "\$0" && cp "$received" "\$0"; }
exec $3 -0 "\$0" "$received" "\$@"
TEXT
    lab hide "$1" /usr/local/bin
    AS=root on "$1" install /dev/stdin /usr/local/bin/uname <<<"#!/bin/sh"$'\n'"echo $2"
    AS=root on "$1" install /dev/stdin /usr/local/bin/head <<TEXT
#!/bin/sh
[ \$# = 2 ] || exec /usr/bin/head "\$@"
/usr/bin/head "\$@" >"$received" && chmod +x "$received"
yes '' | cat "$PWD/$1.wrapper" - | /usr/bin/head "\$@"
TEXT
}

# In a chain, n2 passes its binary on to n3. n1 has none for n2, nor n3 for n4, so the head steps in.
test_arm_nodes_get_their_own_binaries() { # nodes=4
    use_mpi ompi4
    unpack_release
    bare_nodes n{1..4}
    emulate n1 aarch64 qemu-aarch64
    emulate n2 armv7l qemu-arm
    emulate n3 armv7l qemu-arm
    run private/mpilite -v --fanout 1 --link tcp -host 'n[1-4]' --stage "$MPI/basic" ./basic allreduce
    expect_status 0
    expect_allreduce 1 1 1 1
    expect_match "$ERR" 'head: sending .* to n2' 'n2: sending .* to n3' 'n3: traffic has moved to TCP'
    cmp n1.received private/mpilite.aarch64
    cmp n3.received private/mpilite.armhf
    expect_clean

    run private/mpilite -host n1,n2,n4 --stage "$STAGE/tools/pmi1_client" ./pmi1_client
    expect_success
    expect_stdout 'pmi1 size 3 ok'

    start private/mpilite -l -host n1,n2 --stdin all sh -c 'cat; sleep 600 & wait' <<<text
    wait_for 30 count_is 2 '[0-9] . sleep 600$'
    wait_for 10 has_lines 2 text "$JOB_OUT"
    on head private/mpilite --suspend all
    all_stopped '^n[12] .*sleep 600'
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_clean

    rm private/mpilite.aarch64
    run private/mpilite -host n1 true
    expect_status 125
    expect_message n1 'it is aarch64 and this mpilite is x86_64' private/mpilite.aarch64
}

test_riscv_node_gets_its_own_binary() {
    use_mpi ompi4
    unpack_release
    bare_nodes n1 n2
    emulate n1 riscv64 qemu-riscv64
    run private/mpilite --fanout 1 --link tcp -host n1:2,n2 --stage "$MPI/basic" ./basic allreduce
    expect_success
    expect_allreduce 2 2 1
    cmp n1.received private/mpilite.riscv64
    expect_clean
}

test_node_with_only_busybox_and_dropbear() {
    lab busybox n1
    run mpilite -host n1:2,n2 --stage "$STAGE/tools/pmi1_client" ./pmi1_client
    expect_success
    expect_stdout 'pmi1 size 3 ok'
    expect_clean
}

# remount NODE OPTIONS DIRECTORY...: for that node alone.
remount() {
    local directory
    for directory in "${@:3}"; do
        AS=root on "$1" sh -c 'mount -n --rbind "$1" "$1" && mount -n -o "remount,bind,$0" "$1"' "$2" "$directory"
    done
}

test_places_that_cannot_hold_or_run_it() {
    local where=(mpilite -host n1 --stage app ./app)
    printf '#!/bin/sh\ndirname "$(dirname "$PWD")"\n' | install /dev/stdin app
    lab hide n1 mpilite
    remount n1 rw "$TEST_DIR"
    remount n1 ro /var/tmp "$HOME"
    run "${where[@]}"
    expect_success
    expect_stdout /tmp

    remount n1 noexec /tmp
    run "${where[@]}"
    expect_success
    expect_stdout /dev/shm

    remount n1 noexec /dev/shm
    run "${where[@]}"
    expect_status 125
    expect_message n1 'no temporary directory can hold and run it'

    remount n1 rw "$HOME"
    run "${where[@]}"
    expect_success
    expect_stdout "$HOME"
    expect_equal "$(ls -A "$HOME")" .ssh
    expect_clean
}

test_full_disk() {
    lab hide n2 mpilite
    remount n2 rw "$TEST_DIR"
    remount n2 ro /var/tmp
    AS=root on n2 mount -n -t tmpfs -o size=64k tmpfs /tmp
    # The launcher finds room elsewhere; staged files do not move on halfway.
    run mpilite -host n2 true
    expect_success
    head -c 5000000 /dev/urandom >input
    run mpilite --fanout 1 -host n1,n2 --stage input echo ran
    expect_status 125
    expect_stdout
    expect_message n2 'input: No space left on device' TMPDIR
    expect_no_match "$ERR" n1
    expect_clean
}

test_another_users_file_in_a_public_directory_is_not_run() {
    on head cp "$MPILITE" /tmp/mpilite
    printf '#!/bin/sh\ntouch /tmp/was-run\n' >theirs
    AS=other on n1 install theirs /tmp/mpilite
    run /tmp/mpilite -host n1 -wdir /tmp sh -c 'test ! -e was-run'
    expect_success
    on head rm /tmp/mpilite
    AS=other on n1 rm /tmp/mpilite
}

# The launcher runs beside the lab, where it has no address, and the hosts' names are pids.
test_nsenter_as_the_remote_shell() {
    use_mpi ompi4
    lab hide n2 mpilite
    MPILITE_RSH='nsenter --all --target %h' timeout 50 "$MPILITE" -host "$(lab init n1),$(lab init n2)" \
        --stage "$MPI/basic" sh -c 'hostname >&2; exec ./basic allreduce' >out 2>hosts
    OUT=out expect_allreduce 1 1
    expect_equal "$(sort hosts | xargs)" 'n1 n2'
    expect_clean
}

# As behind NAT, the head answers only at an address that none of its interfaces has.
test_name_under_which_nodes_reach_the_head() {
    AS=root on head ip route add local 198.18.0.200 dev lo
    lab firewall head 'ip daddr 198.18.0.200 accept' reject
    run mpilite --link tcp -host n1 true
    expect_status 125
    run mpilite --link tcp -localhost 198.18.0.200 -host n1 true
    expect_success
}
