# shellcheck shell=bash
# Large jobs give right answers, and what is too large is refused at once. `make bench` has the times.

test_a_hundred_agents_put_fence_and_get() { # limit=120
    run mpilite -host 'v[1-100]' -ppn 3 --fanout 8 --node-timeout 60 pmi1_client 2
    expect_success
    expect_stdout 'pmi1 size 300 ok'
    expect_equal "$(wc -l <"$LOGINS")" 100
}

test_too_many_ranks_or_hosts_are_refused() {
    run mpilite -np 262145 true
    expect_status 2
    expect_message 262144
    run mpilite -host 'v[0-65536]' true
    expect_status 2
    expect_message 65536
    expect_file "$LOGINS"
}

test_running_out_at_any_step_leaves_nothing() { # kills each=nofile,nproc
    local limit
    # shellcheck disable=SC2016 # for the wrapper
    printf '#!/bin/sh\nexec prlimit "$LIMIT" "$2"\n' | install /dev/stdin limited
    # The sanitizers' runtime needs descriptors and a thread of its own.
    if $SANITIZED; then export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0; fi
    for limit in {4..24}; do
        run prlimit "--$1=$limit" mpilite -np 2 true
        expect_status 0 125
        expect_clean
        LIMIT=--$1=$limit MPILITE_RSH=./limited run mpilite -host n1 true
        expect_status 0 125
        wait_for 5 is_clean
    done
}
