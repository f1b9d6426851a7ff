# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# When mpilite returns, nothing is alive on a node that can be reached, whatever died or froze on the way to it.
# shellcheck source=tests/lib/faults.sh
source "$SOURCE/tests/lib/faults.sh"

# start_stubborn HOST OPTION...: the rank there takes all of the grace to die.
start_stubborn() {
    start mpilite --grace 1 "${@:2}" -host n1,n2,n3 sh -c '
        [ $MPILITE_HOST != $0 ] || trap "" TERM; echo up; exec sleep 600' "$1"
    wait_for 20 has_lines 3 up "$JOB_OUT"
}

shell_to() {
    awk -v host="$1" '$1 == host { print $5 }' "$LOGINS"
}

# strike SIGNAL-NODE-ROLE-LINK STUBBORN OPTION...
strike() {
    local signal node role link
    IFS=- read -r signal node role link <<<"$1"
    start_stubborn "$2" --node-timeout 2 --link "$link" "${@:3}"
    if [[ $role == shell ]]; then kill "-$signal" "$(shell_to "$node")"; else kill "-$signal" "$(role_on "$node" "$role")"; fi
    finish
    expect_clean
    expect_status 125
    expect_match "$ERR" "^mpilite: lost $node "
}

test_nothing_outlives_a_lost_leaf() { # kills each=KILL-n2-shell-tcp,KILL-n2-shell-ssh,STOP-n2-shell-ssh,STOP-n2-agent-ssh
    strike "$1" n2
}

test_nothing_outlives_a_lost_inner_node() { # kills each=KILL-n1-agent-tcp,KILL-n1-agent-ssh,KILL-n2-shell-tcp,KILL-n1-shell-ssh,STOP-n1-agent-tcp,STOP-n2-agent-ssh
    strike "$1" n3 --fanout 1
}

test_a_frozen_agent_whose_shell_dies_is_waited_for() { # kills
    start_stubborn n2 --node-timeout 2 --link tcp
    kill -STOP "$(role_on n2 agent)"
    kill -KILL "$(shell_to n2)"
    finish
    expect_clean
    expect_status 125
}

# n1 has given n2 up and is waiting for it, and takes that knowledge with it.
test_the_wait_for_a_frozen_node_survives_its_parent() { # kills
    start_stubborn n2 --node-timeout 3 --link tcp --fanout 1
    kill -STOP "$(role_on n2 agent)"
    local parent
    parent=$(role_on n1 agent)
    wait_for 10 has_lines 1 'lost n2' "$JOB_ERR"
    kill -KILL "$parent"
    finish
    expect_clean
    expect_status 125
}

test_a_report_on_tcp_spares_the_wait() { # kills
    start_waiters 3 --grace 30 --link tcp --fanout 1 -host n1,n2,n3
    kill -KILL "$(shell_to n2)"
    finish
    expect_clean
    expect_status 125
    expect_within 10
}

test_the_keeper_of_a_killed_agent_spares_the_wait() { # kills each=tcp,ssh
    start_waiters 2 --grace 30 --link "$1" -host n1,n2
    kill -KILL "$(role_on n2 agent)"
    finish
    expect_clean
    expect_status 125
    expect_no_match "$ERR" 'mpilite:clean'
    expect_within 10
}

test_a_login_that_is_about_to_succeed_is_waited_for() { # kills
    on_login n1 "touch '$PWD/entered'; sleep 0.9"
    start mpilite -host n1 sleep 600
    wait_for 20 test -e entered
    kill -TERM "$PID"
    finish
    expect_clean
    expect_status 143
}

test_the_login_of_a_dead_agent_ends_with_it() { # kills
    printf '%s\n' '#!/bin/sh' '[ "$1" != n2 ] || exec sleep 600' "exec '$MPILITE_RSH' \"\$@\"" >shell
    chmod +x shell
    start mpilite --grace 0.1 --fanout 1 -launcher-exec "$PWD/shell" -host n1,n2 "${WAITER[@]}"
    wait_for 20 count_is 1 ' sleep 600$'
    kill -KILL "$(role_on n1 agent)"
    finish
    expect_clean
    expect_status 125
}

# Nothing that n1's parent can see tells it that n2 is frozen.
test_an_agent_that_freezes_as_its_link_closes_is_waited_for() { # kills each=agent-tcp,agent-ssh,shell-ssh
    start_stubborn n3 --node-timeout 30 --link "${1#*-}" --fanout 1
    local victim
    if [[ $1 == agent-* ]]; then victim=$(role_on n1 agent); else victim=$(shell_to n1); fi
    kill -STOP "$(role_on n2 agent)"
    kill -KILL "$victim"
    finish
    expect_clean
    expect_within 20
    expect_status 125
}

# n2 lives, but nobody hears it any more.
test_a_frozen_process_two_levels_below_a_dead_agent_is_waited_for() { # kills each=agent-tcp,agent-ssh,shell-ssh
    start_stubborn n3 --node-timeout 30 --link "${1#*-}" --fanout 1
    local victim
    if [[ $1 == agent-* ]]; then victim=$(role_on n3 agent); else victim=$(shell_to n3); fi
    kill -STOP "$victim"
    kill -KILL "$(role_on n1 agent)"
    finish
    expect_clean
    expect_within 20
    expect_status 125
}

test_a_frozen_agent_is_waited_for_when_the_head_loses_its_agent_and_its_shell() { # kills
    start_stubborn n2 --node-timeout 3 --fanout 1
    kill -STOP "$(role_on n2 agent)"
    kill -KILL "$(shell_to n1)" "$(role_on head agent)"
    finish
    expect_clean
    expect_status 125
}

# n1's keeper has left, and only n1's agent still waits for the stubborn rank below it.
test_an_agent_that_is_stopped_after_its_keeper_has_left_ends() { # kills
    start_stubborn n2 --node-timeout 2 --fanout 1 --grace 3
    local agent keeper
    agent=$(role_on n1 agent) keeper=$(role_on n1 keeper)
    kill -TERM "$PID"
    wait_for 10 not test -e "/proc/$keeper"
    kill -STOP "$agent"
    finish
    expect_clean
    expect_status 143
}
