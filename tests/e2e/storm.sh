# shellcheck shell=bash
# Random signals at random moments. SEED repeats the choices, though not the machine's timing.

# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"

test_random_signals() { # kills limit=240 each=installed,sent
    local seed=${SEED:-$SRANDOM} jobs=40
    if [[ $1 == installed ]]; then
        use_own_binary
        jobs=200
    fi
    ! $SANITIZED || jobs=$((jobs / 4))
    # The search for leaks first stops the exiting process, and waits for ever if a SIGCONT undoes that.
    ASAN_OPTIONS+=:detect_leaks=0
    echo "SEED=$seed"
    run storm "$seed" "$jobs"
    expect_success
    expect_stdout "$jobs jobs"
    # A front that is killed before it has an agent leaves its record to the next command.
    run mpilite --jobs
    expect_stdout
    expect_clean
}
