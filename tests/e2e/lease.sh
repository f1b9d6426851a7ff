# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# What a keeper does to its ranks once it has lost its agent, in a job that may restart without them.

# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

test_old_rank_runs_its_handler_only_within_the_lease() { # kills each=killed,suspended,frozen
    start_job 1 --on-failure restart --restarts 1 --node-timeout 2 --grace 1 -host n1,n2 -np 1 sh -c \
        '[ "$MPILITE_RESTART" = 0 ] || exit 0; trap "touch saved; exit" TERM; echo ready; sleep 600 & wait'
    [[ $1 != suspended ]] || mpilite --suspend all
    if [[ $1 == frozen ]]; then kill -STOP "$(roles n1 agent)"; else kill -KILL "$(roles n1 agent)"; fi
    wait_for 10 count_is 0 '^n1 .* sleep 600'
    [[ $1 != suspended ]] || wait_for 10 mpilite --resume all
    finish
    expect_status 0
    if [[ $1 == killed ]]; then test -e saved; else not test -e saved; fi
    wait_for 5 is_clean
}
