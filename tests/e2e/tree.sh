# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Agents that start agents, and the listener by which their traffic moves to TCP.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

# Prints "FROM>HOST" for each login.
edges() {
    awk '{ print $2 ">" $1 }' "$LOGINS" | sort -V | xargs
}

test_shape() {
    run mpilite --fanout 2 -host 'n[1-7]' pmi1_client 3
    expect_success
    expect_stdout 'pmi1 size 7 ok'
    expect_equal "$(edges)" 'head>n1 head>n5 n1>n2 n1>n4 n2>n3 n5>n6 n5>n7'
}

test_flat_by_default() { # each=abort,continue,restart
    run mpilite --on-failure "$1" -host 'n[1-34]' true
    expect_success
    expect_equal "$(awk '$2 == "head"' "$LOGINS" | wc -l)" "$([[ $1 == abort ]] && echo 32 || echo 34)"
}

test_chain_carries_streams_and_the_rendezvous() { # each=tcp,ssh
    seq 200000 >input
    run mpilite --fanout 1 --link "$1" --stdin 7 -host 'n[1-8]' sh -c 'pmi1_client 3 >&2 && cat' <input
    expect_status 0
    expect_stderr 'pmi1 size 8 ok'
    cmp input "$OUT"
}

test_chain_runs_mpi() {
    use_mpi ompi4
    run mpilite --timeout 40 --fanout 1 -host 'n[1-3]' "$MPI/basic" allreduce
    expect_success
    expect_equal "$(grep -c 'of 3 sum 6' "$OUT")" 3
}

test_chain_carries_signals_and_suspension() {
    local ranks='^n[1-4] [0-9]+ . sh -c trap'
    start mpilite --fanout 1 -host 'n[1-4]' sh -c 'trap "echo usr1" USR1; trap "echo term; exit" TERM
        (trap "" USR1; echo up; exec sleep 600) & while :; do wait; done'
    wait_for 20 has_lines 4 up "$JOB_OUT"
    kill -USR1 "$PID"
    wait_for 10 has_lines 4 usr1 "$JOB_OUT"
    kill -TSTP "$PID"
    wait_for 10 count_is 4 "${ranks/./T}"
    kill -CONT "$PID"
    wait_for 10 none_stopped "$ranks"
    kill -TERM "$PID"
    finish
    expect_status 143
    expect_equal "$(sort "$OUT" | uniq -c | xargs)" '4 term 4 up 4 usr1'
    expect_clean
}

test_node_behind_a_faulty_agent_is_lost_with_it() { # kills
    start_waiters 2 --on-failure continue --fanout 1 -host n1,n2
    kill -KILL "$(role_on n1 keeper)"
    wait_for 10 has_lines 1 'its keeper was killed' "$JOB_ERR"
    kill -KILL "$(role_on n1 agent)"
    finish
    expect_status 125
    expect_match "$ERR" 'it was the way to n2 \(rank 1\)'
}

test_head_steps_in_once() {
    on_login ALL '[ "$STANDIN_FROM" = head ] || { echo "Permission denied (publickey)." >&2; exit 255; }'
    run mpilite --fanout 1 -host 'n[1-3]' pmi1_client 2
    expect_success
    expect_equal "$(edges)" 'head>n1 head>n2 head>n3 n1>n2 n2>n3'
}

test_a_host_that_is_late_behind_another_is_named_in_time() {
    login_hangs n2
    run mpilite --fanout 1 --start-timeout 6 -host n1,n2 sleep 600
    expect_status 125
    expect_message '^mpilite: n2: still logging in after 6 s'
    expect_within 8.5
    expect_equal "$(edges)" 'head>n1 head>n2 n1>n2'
}

test_hosts_behind_one_that_is_down_still_run() { # each=continue,restart
    login_fails n1 'ssh: connect to host n1 port 22: No route to host'
    run mpilite --on-failure "$1" --fanout 1 -host 'n[1-3]' sh -c 'echo "$MPILITE_RANK"'
    expect_match "$ERR" '^mpilite: n1: cannot log in'
    if [[ $1 == continue ]]; then
        expect_status 125
        expect_stdout_unordered 1 2
    else
        expect_status 0
        expect_stdout_unordered 0 1 2
    fi
}

test_a_lost_inner_node_takes_only_its_subtree() { # kills
    start_waiters 7 --on-failure continue --fanout 2 -host 'n[1-7]'
    kill -KILL "$(role_on n2 agent)"
    wait_for 10 none_on 'n2|n3'
    touch go
    finish
    expect_status 125
    expect_message '^mpilite: lost n2 \(rank 1\): .*; it was the way to n3 \(rank 2\); see'
    expect_equal "$(grep '^done' "$OUT" | sort | xargs)" 'done 0 done 3 done 4 done 5 done 6'
    expect_clean
}

# The ports that listen on more than loopback.
doors() {
    ss -Hltn | awk '$4 !~ /^127\./ { sub(/.*:/, "", $4); print $4 }'
}

test_link_ssh_never_listens() {
    login_hangs n2
    start mpilite --link ssh -host n1,n2 "${WAITER[@]}"
    wait_for 10 has_lines 1 '^up' "$JOB_OUT"
    expect_equal "$(doors)" ''
    kill -TERM "$PID"
    finish
}

test_a_token_works_once() {
    local token reply
    printf '%s\n' '#!/bin/sh' "tee $PWD/heard | sh" >recorder
    chmod +x recorder
    on_login n1 "SHELL=$PWD/recorder"
    on_login n2 "until [ -e $PWD/enter ]; do sleep 0.1; done"
    start mpilite -v -host n1,n2 "${WAITER[@]}"
    wait_for 10 has_lines 1 'n1: traffic has moved to TCP' "$JOB_ERR"
    token=$(grep -aoE '[0-9a-f]{32}' heard | sed -n 1p)
    reply=$(printf '\0\0\0\1%s' "$token" | socat -t 5 - "TCP:127.0.0.1:$(doors)")
    expect_equal "${#token} $reply" '32 '
    touch enter go
    finish
    expect_status 0
}

# The remote shell does not exist, so every host is lost while the others wait for their turn.
test_ten_times_the_hosts_take_ten_times_the_memory() { # limit=120
    local hosts
    for hosts in 500 5000; do
        run /usr/bin/time -qo "peak.$hosts" -f %M mpilite -launcher-exec /nonexistent --on-failure continue \
            -host "h[1-$hosts]:4" true
        expect_status 125
        # A message names the hosts that have failed within a second or so, so a slow machine gives several.
        expect_equal "$(awk -F '[][-]' '/^mpilite: h[^:]*: cannot log in/ { named += NF > 3 ? $3 - $2 + 1 : 1 }
            END { print named }' "$ERR")" "$hosts"
    done
    $SANITIZED || (($(<peak.5000) < 12 * $(<peak.500))) || fail "KiB: $(cat peak.*)"
}
