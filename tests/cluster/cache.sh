# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# The cache on file systems that cannot hold one, and transfers on a thin link.

# mount_cache NODE OPTIONS
mount_cache() {
    on head mkdir -p "$HOME/.cache"
    AS=root on "$1" mount -t tmpfs -o "uid=$TEST_UID,mode=700,$2" tmpfs "$HOME/.cache"
}

files_cached() {
    on "$1" find "$HOME/.cache" -type f | wc -l
}

test_unfit_file_systems() { # nodes=4
    head -c 4M /dev/urandom >input
    mount_cache n1 noexec
    mount_cache n2 ro
    mount_cache n3 size=3m
    mount_cache n4 nr_inodes=9
    for _ in 1 2; do
        run mpilite --ship --stage input -host 'n[1-4]' cmp input "$PWD/input"
        expect_success
    done
    # Programs run from their copies, so noexec does no harm. A small file system keeps what fits in half of it.
    (($(files_cached n1) > 0 && $(files_cached n2) == 0))
    (($(on n3 du -sk "$HOME/.cache" | cut -f 1) <= 1536))
    expect_clean
}

test_home_on_a_file_server() { # nodes=1
    local server
    on head mkdir real "$HOME/.cache"
    AS=root on n1 bindfs -o allow_other,attr_timeout=0,entry_timeout=0 real "$HOME/.cache"
    server=$(pids '^n1 .* bindfs ')
    run mpilite -v --ship -host n1 sh -c 'echo ran'
    expect_stdout ran
    expect_match "$ERR" 'n1.*nothing is cached: .*not on a local disk'
    expect_equal "$(ls real)" ''
    kill -STOP "$server"
    wait_for 5 is_in_state "$server" T
    run mpilite --ship --start-timeout 3 -host n1 sh -c 'echo ran'
    expect_status 0
    expect_stdout ran
    expect_message 'n1: .*/\.cache/mpilite/v2 does not answer, so nothing is cached'
    run mpilite --clean --cache --start-timeout 3 -host n1
    expect_status 125
    expect_message 'n1: cannot empty the cache: .*/\.cache is on a file system that hangs'
    kill -CONT "$server"
    AS=root on n1 umount "$HOME/.cache"
    wait_for 5 count_is 0
}

has_received() {
    (($(on n1 cat /sys/class/net/eth0/statistics/rx_bytes) >= $1))
}

# The link carries 0.5 MB a second, so the most that may be under way on a long link would take 6 s.
test_interrupt_does_not_wait_behind_a_transfer() { # nodes=1 each=stage,stdin
    head -c 20M /dev/urandom >input
    lab thin n1 4mbit
    if [[ $1 == stage ]]; then
        start mpilite -host n1 --stage input true
    else
        start mpilite -host n1 sh -c 'cat >/dev/null' <input
    fi
    wait_for 30 has_received 1800000
    kill -INT "$PID"
    finish
    expect_status 130
    expect_within 3
    expect_clean
}
