# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# For the tests of lost nodes and of the tree: a job that waits, and the processes that serve it.

# Ranks say "up RANK HOST ATTEMPT", and once the file `go` exists, "done RANK".
WAITER=(sh -c 'echo "up $MPILITE_RANK $MPILITE_HOST $MPILITE_RESTART"
    until [ -e go ]; do sleep 0.2; done; echo "done $MPILITE_RANK"' waiter)

# start_waiters COUNT OPTION...: returns when they are all up.
start_waiters() {
    start mpilite -np "$@" "${WAITER[@]}"
    wait_for 30 has_lines "$1" '^up ' "$JOB_OUT"
}

# release_waiters COUNT: they all finish, and mpilite has had nothing to say.
release_waiters() {
    touch go
    finish
    expect_success
    expect_equal "$(grep -c '^done ' "$OUT")" "$1"
    expect_clean
}

# role_on NODE agent|keeper: its pid.
role_on() {
    local pid
    for pid in $(pids "^$1 "); do
        if grep -qsx "mpilite-$2" "/proc/$pid/comm"; then echo "$pid" && return; fi
    done
    fail "no $2 on $1"
}

none_on() {
    count_is 0 "^($1) "
}

is_quiet_and_running() {
    [[ ! -s $JOB_ERR && $(state_of "$PID") != gone ]]
}
