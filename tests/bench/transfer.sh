# shellcheck shell=bash disable=SC2016 # the inner shells expand these
# Moving files: --ship with a warm cache against a launch with all installed, and each stream against tar through ssh.

# alternate ROUNDS NAME...: each round times the function `timed_NAME` once for each name. The first is not counted,
# unless FIRST is 1.
alternate() {
    local rounds=$1 round name result
    shift
    for name; do : >"times.$name"; done
    for ((round = ${FIRST:-0}; round <= rounds; round++)); do
        for name; do
            result=$("timed_$name")
            [[ $round == 0 && $result != failed ]] || echo "$result" >>"times.$name"
        done
    done
}

# show NAME: prints its line, and sets MEDIAN, which is 0 if a run failed.
show() {
    local low high failed
    read -r MEDIAN low high failed < <(summarize "times.$1")
    printf '  %-9s %8.1f  (%.1f to %.1f)\n' "$1" "$MEDIAN" "$low" "$high"
    ((failed == 0)) || { echo "  $failed runs failed or hung" && MEDIAN=0; }
}

# compare NAME PEER TARGET: the ratio of their times.
compare() {
    local peer
    read -r peer _ < <(summarize "times.$2")
    show "$1"
    verdict "$(awk "BEGIN { print $peer ? $MEDIAN / $peer : 0 }")" "$3" "x $2"
}

timed() {
    lab on head stopwatch 30 "$@" 2>/dev/null
}

timed_installed() {
    timed mpilite -host 'n[1-4]' "${WORK[@]}" </dev/null
}

timed_warm() {
    timed mpilite --ship -host 'n[1-4]' "${WORK[@]}" </dev/null
}

# race_warm NODES TITLE TARGET PROGRAM...
race_warm() {
    local WORK=("${@:4}")
    alternate 7 installed warm
    printf '\n--ship with a warm cache, 4 nodes %s, %s: median ms (quartiles) of 7\n' "$1" "$2"
    show installed
    compare warm installed "$3"
}

# race_warm_ship NODES
race_warm_ship() {
    local library
    for library in mpich5 ompi4; do
        use_mpi "$library"
        race_warm "$1" "$library" 1.15 "$MPI/hello"
    done
    race_warm "$1" 'Python with mpi4py and numpy' 1.5 /usr/bin/python3 -c 'import numpy; from mpi4py import MPI'
}

row_ship() {
    local node
    race_warm_ship 'that must copy'
    rm -rf "$HOME/.cache"
    # The nodes have one home between them. Here each keeps its cache on a disk of its own, as a real one does.
    lab disk n{1..4}
    echo 'export XDG_CACHE_HOME=/var/tmp/cache' >"$HOME/.bashrc"
    race_warm_ship 'with disks'
    rm "$HOME/.bashrc"
    for node in n{1..4}; do
        lab poweroff "$node"
        rm -rf "$TEST_DIR/lab/$node/disk"
        lab boot "$node"
    done
}

# Like mpilite, tar ends with no files left on the node.
timed_tar() {
    timed sh -c 'tar -c data | ssh n1 "mkdir /tmp/copy && tar -x -C /tmp/copy && rm -r /tmp/copy"' </dev/null
}

timed_stage() {
    timed mpilite -host n1 --stage data true </dev/null
}

timed_stdin() {
    timed mpilite -host n1 sh -c 'cat >/tmp/copy && rm /tmp/copy' <data/large
}

# The files are those that --ship sends, and go to the same disk as its cache.
timed_tar_libs() {
    timed sh -c 'tar -c -C libs . | ssh n1 "mkdir libs && tar -x -C libs"' </dev/null
    rm -rf "$HOME/libs"
}

timed_cold() {
    timed mpilite --ship -host n1 "$PROGRAM" </dev/null
    rm -rf "$HOME/.cache"
}

timed_tar_back() {
    timed sh -c 'mkdir back && ssh n1 "cd /tmp && cp -r $PWD/data . && tar -c data && rm -r data" | tar -x -C back' </dev/null
    rm -rf back
}

timed_fetch() {
    timed mpilite -host n1 --stage empty --fetch back cp -r "$PWD/data" . </dev/null
    rm -rf back
}

# race_streams TITLE MIB ROUNDS. 0.8 of tar's throughput is 1.25 times its time.
race_streams() {
    local PROGRAM=$PWD/idle
    use_mpi ompi4
    lab on head sh -c 'mkdir data empty && head -c "$0M" /dev/urandom >data/large' "$2"
    # It loads the MPI library and returns before MPI_Init, whose time tar would not have.
    echo 'int MPI_Init(void *, void *); int main(int n, char **words) { return n > 1 && MPI_Init(0, 0); }' >idle.c
    ldd "$MPI/hello" | awk '/libmpi\./ { print $3 }' | xargs -I {} sh -c 'cc -o idle idle.c "$0" "-Wl,-rpath,${0%/*}"' {}
    lab on head mpilite --ship --cache-size 0 --ship-also "$PROGRAM" -host localhost sh -c 'cp -a "$MPILITE_SHIP_ROOT" "$0/libs"' "$PWD" </dev/null
    [[ ! ${DELAY-} ]] || delay_link n1 "$DELAY"
    alternate "$3" tar stage stdin tar_back fetch tar_libs cold
    [[ ! ${DELAY-} ]] || restore_link n1
    printf '\n%s, %d MiB of data and %d MiB of libraries: median ms (quartiles) of %d\n' "$1" "$2" "$(du -sm libs | cut -f 1)" "$3"
    show tar
    compare stage tar 1.25
    compare stdin tar 1.25
    show tar_back
    compare fetch tar_back 1.25
    show tar_libs
    compare cold tar_libs 1.25
    rm -rf data empty libs
}

row_transfer() {
    race_streams 'Transfers to one node' 64 3
}

# delay_link NODE MILLISECONDS: each way. Not every kernel has netem, so the packets pass through wirefilter.
delay_link() {
    ip tuntap add near mode tap
    ip tuntap add far mode tap
    ip link add br1 up type bridge mcast_snooping 0
    ip link set near up txqueuelen 10000 master br0
    ip link set far up txqueuelen 10000 master br1
    ip link set "$1" master br1
    vde_switch --daemon --hub --tap far --sock "$PWD/wire" --pidfile "$PWD/wire.pid" </dev/null &>wire.log ||
        skip "vde_switch failed: $(<wire.log)"
    wirefilter -v "$PWD/wire:tap://near" -d "$2" < <(exec sleep 600) &>wire.log &
    WIRE=$!
    lab on head ssh -o ConnectTimeout=10 "$1" true </dev/null || skip "wirefilter failed: $(<wire.log)"
}

restore_link() {
    kill "$WIRE" "$(<wire.pid)"
    wait "$WIRE" || true
    ip link set "$1" master br0
    for device in near far br1; do ip link del "$device"; done
}

row_far() {
    DELAY=50 FIRST=1 race_streams 'The same with a round trip of 100 ms' 32 1
}
