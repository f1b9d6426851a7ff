# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Hosts that are down and come back: --wait-for-hosts, and what each restart tries.
# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

# A host is down while the file down.HOST exists.
prepare() {
    on_login ALL "[ ! -e '$PWD'/down.\$STANDIN_HOST ] || { echo 'ssh: No route to host' >&2; exit 255; }"
}

# The first attempt takes the hosts $0 down, and fails.
RANK='echo $MPILITE_RESTART $MPILITE_HOST; [ $MPILITE_RESTART = 0 ] || exit 0
    touch up.$MPILITE_RANK; until [ -e up.0 ] && [ -e up.1 ]; do sleep 0.02; done
    for host in $0; do touch down.$host; done; exit 1'

is_waiting() {
    has_lines 1 '^mpilite: waiting up to' "$JOB_ERR" && mpilite --jobs | grep -q ' waiting '
}

# tried_again HOST: it has refused three more logins.
tried_again() {
    wait_for 20 has_lines $(($(grep -c "$1" "$LOGINS") + 3)) "$1" "$LOGINS"
}

test_first_launch_waits_if_asked() { # each=abort,continue,restart
    prepare
    touch down.n2
    start mpilite --wait-for-hosts 1m --on-failure "$1" -host n1,n2 printenv MPILITE_HOST
    wait_for 20 is_waiting
    tried_again n2
    expect_file "$JOB_OUT"
    rm down.n2
    finish
    expect_status 0
    expect_stdout_unordered n1 n2
    expect_match "$ERR" '^mpilite: n2: .*No route' '^mpilite: waiting up to 60 s for n2 ' '^mpilite: starting after a wait of [0-9]+ s$'
    expect_equal "$(wc -l <"$ERR")" 3
    expect_clean
}

test_policy_decides_once_the_time_is_up() { # each=abort,continue,restart
    local -A statuses=([abort]=125 [continue]=125 [restart]=0) hosts=([continue]=n1 [restart]='n1 n1')
    prepare
    touch down.n2
    run mpilite --wait-for-hosts 2 --on-failure "$1" -host n1,n2 printenv MPILITE_HOST
    expect_status "${statuses[$1]}"
    [[ $1 == abort ]] || expect_equal "$(xargs <"$OUT")" "${hosts[$1]}"
    (($(grep -c 'No route' "$ERR") <= 2))
    expect_within 6
}

test_restart_waits_for_hosts_by_default() {
    prepare
    start mpilite --on-failure restart -host n1,n2 sh -c "$RANK" 'n1 n2'
    wait_for 20 is_waiting
    expect_match "$JOB_ERR" 'waiting up to 600 s for n\[1-2\]'
    rm down.n2 down.n1
    finish
    expect_status 0
    expect_equal "$(grep -c '^1 n' "$OUT")" 2
}

test_waiting_is_preferred_to_crowding_only_if_asked() { # each=default,asked
    local words=()
    prepare
    [[ $1 == default ]] || words=(--wait-for-hosts 10m)
    start mpilite --on-failure restart "${words[@]}" -host n1,n2 sh -c "$RANK" n2
    if [[ $1 == asked ]]; then wait_for 20 is_waiting && rm down.n2; fi
    finish
    expect_status 0
    expect_equal "$(grep -c '^1 n1' "$OUT")" "$([[ $1 == asked ]] && echo 1 || echo 2)"
}

test_spare_host_is_preferred_to_waiting() {
    prepare
    run mpilite --on-failure restart --wait-for-hosts 10m -np 2 -host n1,n2,n3 sh -c "$RANK" n2
    expect_status 0
    expect_stdout_unordered '0 n1' '0 n2' '1 n1' '1 n3'
}

test_host_that_was_left_out_gets_its_ranks_back() { # each=plain,queue
    local words=()
    prepare
    touch down.n2
    [[ $1 == plain ]] || words=(--queue)
    run mpilite --on-failure restart "${words[@]}" -np 2 -host n1,n2,n3 sh -c 'echo $MPILITE_RESTART $MPILITE_HOST
        touch up.$MPILITE_RANK; until [ -e up.0 ] && [ -e up.1 ]; do sleep 0.02; done; rm -f down.n2; [ $MPILITE_RESTART = 1 ]'
    expect_status 0
    # A job in the queue keeps the slots that it holds.
    expect_stdout_unordered '0 n1' '0 n3' '1 n1' "1 $([[ $1 == plain ]] && echo n2 || echo n3)"
}

test_restart_gives_up_in_the_end() {
    prepare
    run mpilite --on-failure restart --wait-for-hosts 2 -host n1,n2 sh -c "$RANK" 'n1 n2'
    expect_status 125
    expect_match "$ERR" '^mpilite: cannot start again: every host is lost'
    expect_within 6
}

test_wait_can_be_ended() { # each=TERM,kill,timeout
    local status=143 limit=0
    prepare
    touch down.n1
    [[ $1 != timeout ]] || limit=3 status=124
    start mpilite --wait-for-hosts 10m --timeout "$limit" -host n1 true
    wait_for 20 is_waiting
    case $1 in
    TERM) kill "$PID" ;;
    kill) mpilite --kill all || true ;;
    esac
    finish
    expect_status "$status"
    expect_clean
}
