# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# --fetch over real ssh: which link the files take, and faults of the network and of both file systems.

# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

WRITER=(sh -c 'head -c 8M /dev/urandom >big; cksum <big >"$0/sum.$MPILITE_HOST"' "$PWD")

has_partial_file() {
    [[ $(find "${PARTIALS:-out}" -path '*/.mpilite-*' -type f -size +100k 2>/dev/null) ]]
}

test_results_keep_their_names_after_the_storer_is_killed() { # nodes=1
    on head sh -c 'mkdir case && echo 0 | tee case/a >case/b'
    start mpilite -host n1 --stage case --fetch . sh -c 'echo 1 | tee case/a case/b
        until [ -e "$0/go" ]; do sleep 0.05; done; echo 2 | tee case/a >case/b' "$PWD"
    local job=$PID tracer
    wait_for 20 has_lines 1 1 "$JOB_OUT"
    # The first rename commits the set, and the second puts one file in its place.
    strace -f -o trace -e trace=rename -e inject=rename:signal=KILL:when=3 -p "$(role_on head agent)" 2>attached &
    tracer=$!
    wait_for 10 has_lines 1 attached attached
    run mpilite --fetch-now
    expect_status 1
    kill "$tracer"
    wait "$tracer" || true
    expect_equal "$(sort case/a case/b | xargs)" '0 1'
    touch go
    finish "$job"
    expect_status 0
    expect_file case/a 2
    expect_file case/b 2
}

# start_slow_fetch DIR [OPTION...]: n1 would need more than a minute.
start_slow_fetch() {
    touch input
    AS=root on n1 tc qdisc add dev eth0 root tbf rate 1mbit burst 16k latency 200ms
    start mpilite "${@:2}" -host n1 --stage input --fetch "$1" "${WRITER[@]}"
    wait_for 20 has_partial_file
}

# expect_kept REGEX: the message gives that reason, and names a directory on n1 with the whole file.
expect_kept() {
    expect_status 125
    local work
    work=$(sed -n "s|^mpilite: n1: .* results stay in \(/[^:]*\): .*$1.*|\1|p" "$ERR")
    [[ $work ]] || fail "no message names the results"
    expect_equal "$(on n1 cat "$work/big" | cksum)" "$(<sum.n1)"
    on n1 rm -r "${work%/work}"
}

# sent_by NODE ssh|other: bytes since count_bytes.
sent_by() {
    AS=root on "$1" nft list counter inet meter_ "by_$2" | awk '$3 == "bytes" { print $4 }'
}

count_bytes() {
    AS=root on "$1" nft -f - <<'TEXT'
table inet meter_ {
    counter by_ssh {}
    counter by_other {}
    chain sent {
        type filter hook output priority 0
        tcp sport 22 counter name by_ssh accept
        tcp dport 22 accept
        counter name by_other
    }
}
TEXT
}

# The output shows that the TCP link is in use, and that the counter would see the files on it.
test_files_never_cross_the_tcp_link() {
    touch input
    count_bytes n1
    count_bytes n2
    run mpilite --link tcp --fanout 1 -host n1,n2 --stage input --fetch out/%h \
        sh -c 'head -c 1M /dev/zero; exec "$@"' - "${WRITER[@]}"
    expect_success
    local node count=2
    for node in n1 n2; do
        expect_equal "$(cksum <"out/$node/big")" "$(<"sum.$node")"
        expect_equal "$(($(sent_by "$node" other) >> 20))" "$count"
        (($(sent_by "$node" ssh) >> 23 >= count)) || fail "$node sent too little by ssh"
        count=1
    done
    expect_clean
}

test_output_travels_in_the_remote_shell_by_default() {
    count_bytes n1
    count_bytes n2
    start mpilite -v --fanout 1 -host n1,n2 sh -c 'until [ -e go ]; do sleep 0.05; done; head -c 4M /dev/zero'
    wait_for 20 has_lines 2 'moved to TCP' "$JOB_ERR"
    touch go
    finish
    expect_status 0
    local node
    for node in n1 n2; do
        (($(sent_by "$node" other) < 100000)) || fail "$node sent $(sent_by "$node" other) bytes past ssh"
        (($(sent_by "$node" ssh) >> 22)) || fail "$node sent too little by ssh"
    done
}

test_node_is_lost_during_the_fetch() { # nodes=1 each=cut,poweroff
    start_slow_fetch out --node-timeout 2 --grace 0.5
    lab "$1" n1
    finish
    expect_status 125
    expect_within 8
    expect_match "$ERR" 'n1: the results stay in /tmp/.*/work: the node was lost'
    expect_equal "$(ls -A out)" ''
    [[ $1 == cut ]] || return 0
    wait_for 10 count_is 0 '^n1 .*mpilite'
    lab mend n1
    run mpilite --clean -host n1
    expect_match "$OUT" '^n1 .* results .* kept +/tmp/.*/work$'
    OUT=$JOB_OUT ERR=$JOB_ERR STATUS=125 expect_kept lost
}

test_interrupt_does_not_wait_for_a_thin_link() { # nodes=1
    start_slow_fetch out --link ssh
    kill -INT "$PID"
    finish
    expect_within 6
    expect_message
    expect_kept interrupted
    expect_equal "$(ls -A out)" ''
    expect_clean
}

test_directory_that_fills_up() { # nodes=1
    touch input
    on head mkdir out
    AS=root on head mount -t tmpfs -o size=1m,mode=777 none "$PWD/out"
    run mpilite -host n1 --stage input --fetch out "${WRITER[@]}"
    expect_message
    expect_kept 'cannot write out/big: No space left'
    expect_equal "$(on head ls -A out)" ''
    expect_clean
}

# serve_on NODE: mounts `real`, which holds `out`, on `nfs` there. Sets SERVER.
serve_on() {
    on head mkdir real nfs
    NODE=$1 AS=root start bindfs -f -o allow_other,attr_timeout=0,entry_timeout=0 real nfs
    SERVER=$PID
    wait_for 10 on "$1" grep -q " $PWD/nfs fuse" /proc/mounts
    mkdir -m 777 real/out
}

# A stopped bindfs stands in for a dead file server, under DIR on the head or under the results on n1.
test_file_system_that_hangs() { # nodes=1 each=head,n1
    serve_on "$1"
    [[ $1 == head ]] || lab sshd n1 -o "SetEnv=TMPDIR=$PWD/nfs"
    if [[ $1 == head ]]; then ln -s nfs/out out; else ln -s real/out out; fi
    PARTIALS=real/out start_slow_fetch out --start-timeout 3
    kill -STOP "$SERVER"
    AS=root on n1 tc qdisc del dev eth0 root
    finish
    expect_within 15
    kill -CONT "$SERVER"
    if [[ $1 == head ]]; then expect_kept 'still writing out/big after 3 s'; else expect_kept 'big does not answer'; fi
    [[ ! -e real/out/big ]]
    AS=root on "$1" umount -l "$PWD/nfs"
    wait_for 5 is_clean
}

test_storer_that_hangs_goes_though_its_agent_was_killed() { # nodes=1
    serve_on head
    PARTIALS=real/out start_slow_fetch nfs/out --start-timeout 3 --node-timeout 2 --grace 0.5
    kill -STOP "$SERVER"
    wait_for 5 is_in_state "$SERVER" T
    AS=root on n1 tc qdisc del dev eth0 root
    kill -KILL "$(role_on head agent)"
    finish
    expect_status 125
    wait_for 15 all_are_killed
    kill -CONT "$SERVER"
    run mpilite -host n1 --recover real/out
    expect_status 0
    expect_match "$ERR" 'what had arrived is in real/out/mpilite-.*, and some of it may be cut short'
    expect_equal "$(cksum real/out/mpilite-*/n1/big | cut -d " " -f 1,2)" "$(<sum.n1)"
    expect_equal "$(find real/out -name '.mpilite-*')" ''
    AS=root on head umount -l "$PWD/nfs"
    wait_for 5 is_clean
}

# A copy of the disk's image stands for what the head finds after a power cut, just as mpilite has returned.
test_results_are_on_the_disk_before_the_node_lets_them_go() { # nodes=1 each=3,500
    truncate -s 32M disk
    mkfs.ext4 -q -E "root_owner=$TEST_UID:$TEST_UID" disk
    mkdir out
    touch input
    AS=root on head mount -o loop,commit=600 disk out
    run mpilite -host n1 --stage input --fetch out/new sh -c 'mkdir sub; for n in $(seq $0); do seq $n 1000 >sub/$n; done' "$1"
    cp disk after
    AS=root on head umount out
    expect_success
    e2fsck -fy after >/dev/null 2>&1 || true
    mkdir found
    debugfs -R 'rdump /new found' after 2>/dev/null
    local number
    for number in $(seq "$1"); do seq "$number" 1000 | cmp - "found/new/sub/$number"; done
}

test_results_outlast_the_reboot_of_a_node_with_a_disk() { # nodes=1
    lab disk n1
    touch input
    start mpilite --node-timeout 2 -host n1 --stage input sh -c 'echo result >file; echo up; exec sleep 600'
    wait_for 20 has_lines 1 up "$JOB_OUT"
    lab poweroff n1
    lab boot n1
    finish
    expect_status 125
    expect_match "$ERR" 'n1: any results stay in /var/tmp/mpilite-'
    run mpilite --recover out -host n1
    expect_status 0
    expect_file out/mpilite-*-0/n1/file result
    run mpilite -host n1 true
    expect_success
}

test_directory_that_cannot_be_removed_is_named() { # nodes=1
    touch input
    # A copy of mpilite that runs from /tmp would keep that writable.
    on head cp "$MPILITE" .
    start "$PWD/mpilite" -host n1 --stage input --fetch out sh -c 'echo 1 >file; echo up; until [ -e "$0/go" ]; do sleep 0.05; done' "$PWD"
    wait_for 20 has_lines 1 up "$JOB_OUT"
    AS=root on n1 mount -o remount,ro /tmp
    touch go
    finish
    expect_status 0
    expect_file out/file 1
    expect_match "$ERR" 'n1: warning: cannot remove /tmp/mpilite-.*-stage: Read-only'
    AS=root on n1 mount -o remount,rw /tmp
    on n1 sh -c 'rm -r /tmp/mpilite-*'
}

test_node_that_lacks_the_directory_gets_an_empty_one() { # nodes=1
    on head sh -c 'echo old >~/input; mkdir ~/case /tmp/case; echo new >/tmp/case/input'
    local launch=(env -C /tmp/case "$MPILITE" -host n1)
    run "${launch[@]}" --on-failure restart sh -c 'ls -A; echo $MPILITE_RESTART >>log; [ $MPILITE_RESTART = 1 ]'
    expect_status 0
    expect_stdout log
    expect_match "$ERR" 'n1: warning: cannot enter /tmp/case: .*; running in an empty directory instead' 'the results are in mpilite-'
    expect_equal "$(on head sh -c 'cat /tmp/case/mpilite-*/log' | xargs)" '0 1'
    # shellcheck disable=SC2088 # mpilite expands it
    run "${launch[@]}" -wdir '~' cat input : -wdir '~/case' pwd
    expect_success
    expect_stdout_unordered old "$HOME/case"
    on head rm -r /tmp/case
    expect_clean
}
