# shellcheck shell=bash disable=SC2016 # the inner shells expand these
# --share: a start beside one with everything installed, and the working directory beside ssh and sshfs.

timed_direct() {
    timed mpilite -host "$HOSTS" "${WORK[@]}" </dev/null
}

timed_shared() {
    timed mpilite --share -host "$HOSTS" "${WORK[@]}" </dev/null
}

received_bytes() {
    awk '$1 == "eth0:" { print $2 }' "/proc/$(lab init n1)/net/dev"
}

# start_cold TITLE MB: what the first node receives for a job with an empty cache.
start_cold() {
    local before time
    lab on head mpilite --clean --cache -host "$HOSTS" </dev/null >/dev/null
    before=$(received_bytes)
    time=$(timed mpilite --share -host "$HOSTS" "${WORK[@]}" </dev/null)
    printf '\n--share with no cache, %s, on %s: %s ms\n' "$1" "$HOSTS" "$time"
    verdict "$((($(received_bytes) - before) / 1000000))" "$2" 'MB to a node'
}

# race_start TITLE TARGET MB PROGRAM...
race_start() {
    local WORK=("${@:4}")
    start_cold "$1" "$3"
    alternate 7 direct shared
    printf '\n--share with a warm cache, %s, on %s: median ms (quartiles) of 7\n' "$1" "$HOSTS"
    show direct
    compare shared direct "$2"
}

count_round_trips() {
    local HOSTS=n1 WORK=("$MPI/hello") direct
    delay_link n1 10
    alternate 3 direct shared
    restore_link n1
    printf '\nThe C program over a round trip of 20 ms: median ms (quartiles) of 3\n'
    show direct
    direct=$MEDIAN
    show shared
    verdict "$(awk "BEGIN { print ($MEDIAN - $direct) / 20 }")" 20 'round trips more'
}

# Both run a shell command on n1, in the head's working directory.
timed_on_share() {
    timed mpilite --share-dir . -host n1 sh -c "$COMMAND" </dev/null
}

timed_on_sshfs() {
    timed mpilite -host n1 -wdir "/tmp/sshfs$PWD" sh -c "$COMMAND" </dev/null
}

timed_cat() {
    timed sh -c "$THROUGH_SSH" </dev/null
}

race_streams_shared() {
    local COMMAND THROUGH_SSH way
    lab on head sh -c 'head -c 256M /dev/urandom >large'
    for way in Writing Reading; do
        COMMAND='dd if=/dev/zero of=written bs=1M count=256' THROUGH_SSH='ssh n1 dd if=/dev/zero bs=1M count=256 >written'
        [[ $way == Writing ]] || COMMAND='dd if=large of=/dev/null bs=1M' THROUGH_SSH='ssh n1 "cat >/dev/null" <large'
        alternate 3 cat on_share
        printf '\n%s 256 MiB: median ms (quartiles) of 3\n' "$way"
        show cat
        compare on_share cat 1.43
    done
    rm large written
}

timed_python_on_sshfs() {
    timed mpilite -host n1 -genv PYTHONHOME /tmp/sshfs/usr -genv LD_LIBRARY_PATH "/tmp/sshfs/usr/lib/$(uname -m)-linux-gnu" \
        /tmp/sshfs/usr/bin/python3 -c 'import numpy' </dev/null
}

race_with_sshfs() {
    local COMMAND HOSTS=n1 WORK=(/usr/bin/python3 -c 'import numpy') title
    lab sshd head -o 'Subsystem=sftp internal-sftp'
    AS=root lab on n1 sh -c 'mkdir /tmp/sshfs && sshfs -o allow_other tester@head:/ /tmp/sshfs' </dev/null ||
        skip "sshfs failed; 'make setup-all' installs it"
    for title in '10,000 writes of 100 bytes' '1,000 small files'; do
        COMMAND='dd if=/dev/zero of=small bs=100 count=10000'
        [[ $title == *bytes ]] || COMMAND='mkdir many.$$ && cd many.$$ && for name in $(seq 1000); do echo text >"$name"; done'
        alternate 3 on_sshfs on_share
        printf '\n%s: median ms (quartiles) of 3\n' "$title"
        show on_sshfs
        compare on_share on_sshfs 1
    done
    alternate 3 python_on_sshfs shared
    printf '\nStarting Python with numpy: median ms (quartiles) of 3\n'
    show python_on_sshfs
    compare shared python_on_sshfs 1
    AS=root lab on n1 sh -c 'umount /tmp/sshfs && rmdir /tmp/sshfs'
    rm -rf small many.*
}

# The nodes have one home between them, and real ones have a cache each.
with_own_caches() {
    echo 'export XDG_CACHE_HOME=/tmp/cache' >"$HOME/.bashrc"
    "$@"
    lab on head mpilite --clean --cache -host "$HOSTS" </dev/null >/dev/null
    rm "$HOME/.bashrc"
}

row_share() {
    local HOSTS='n[1-4]'
    use_mpi ompi4
    with_own_caches race_start 'Python with mpi4py and numpy' 1.4 64 /usr/bin/python3 -c 'import numpy; from mpi4py import MPI'
    use_mpi ompi5
    with_own_caches race_start 'a C program' 1.2 32 "$MPI/hello"
    with_own_caches count_round_trips
    race_streams_shared
    with_own_caches race_with_sshfs
}

row_share16() {
    local HOSTS='n[1-16]' WORK
    use_mpi ompi5
    WORK=("$MPI/hello")
    with_own_caches start_cold 'a C program' 32
    printf '  with everything installed: %s ms\n' "$(timed_direct)"
}
