# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# What ranks get when the user has named no binding: even shares of the CPUs, or on a crowded node polite waiting.
# shellcheck source=tests/lib/cpus.sh
source "$SOURCE/tests/lib/cpus.sh"

POLITE='1 1 1 passive 1' SPINNING='0'
SHOW=(sh -c 'echo $OMPI_MCA_mpi_yield_when_idle $I_MPI_WAIT_MODE $MPIR_CVAR_CH4_PROGRESS_THROTTLE $OMP_WAIT_POLICY $OMP_NUM_THREADS')

# expect_cpus shared|whole ARGUMENT...: two ranks print their CPUs.
expect_cpus() {
    run mpilite -l -np 2 "${@:2}"
    expect_success
    if [[ $1 == shared ]]; then
        expect_stdout_unordered "[0] $FIRST" "[1] $SECOND"
    else
        expect_stdout_unordered "[0] $BOTH" "[1] $BOTH"
    fi
}

# expect_waiting VALUES ARGUMENT...: what each rank prints for SHOW.
expect_waiting() {
    run "${@:2}" "${SHOW[@]}"
    expect_status 0
    expect_equal "$(sort -u "$OUT")" "$1"
}

# neighbour ARGUMENT...: starts a job of two ranks that lasts.
neighbour() {
    start "$@" -np 2 sh -c 'echo up; exec sleep 600'
    wait_for 10 has_lines 2 up "$JOB_OUT"
}

test_each_rank_gets_a_share() {
    two_cpus
    expect_cpus shared "${CPUS[@]}"
    expect_cpus shared -host n1:2 "${CPUS[@]}"
    run mpilite -l "${CPUS[@]}" : "${CPUS[@]}"
    expect_stdout_unordered "[0] $FIRST" "[1] $SECOND"
    run mpilite -np 1 "${CPUS[@]}"
    expect_stdout "$BOTH"
    run mpilite -np 3 "${CPUS[@]}"
    expect_stdout "$BOTH"{,,}
    run mpilite --dry-run --json --report-bindings -np 2 true
    expect_equal "$(jq -r '.cpus[]' "$OUT" | xargs)" "$FIRST $SECOND"
}

test_the_users_choice_of_cpus_stands() {
    two_cpus
    expect_cpus whole --bind-to none "${CPUS[@]}"
    OMP_NUM_THREADS=1 expect_cpus shared "${CPUS[@]}"
    OMP_NUM_THREADS=2 expect_cpus whole "${CPUS[@]}"
    expect_cpus whole env OPENBLAS_NUM_THREADS=2 "${CPUS[@]}"
    for count in '1 shared' '2 whole' '"$CORES" whole'; do
        printf '%s\n' '#!/bin/sh' "export OMP_NUM_THREADS=${count% *}" 'exec "$@"' | install /dev/stdin wrapper
        expect_cpus "${count#* }" ./wrapper "${CPUS[@]}"
    done
    echo ': "${OMP_NUM_THREADS:=2}"' >settings
    for line in '. ./settings whole' '# OMP_NUM_THREADS=2 shared' "OMP_PLACES='{0}' whole"; do
        printf '%s\n' '#!/bin/sh' "${line% *}" 'exec "$@"' | install /dev/stdin wrapper
        expect_cpus "${line##* }" ./wrapper "${CPUS[@]}"
    done
    run taskset -c "$SECOND" mpilite -np 2 "${CPUS[@]}"
    expect_stdout "$SECOND"{,}
    mkdir "$HOME/.openmpi"
    echo 'hwloc_base_binding_policy = none' >"$HOME/.openmpi/mca-params.conf"
    expect_cpus whole "${CPUS[@]}"
}

test_nested_job_is_not_held_in_its_ranks_share() {
    two_cpus
    local first_only=(sh -c '[ "$MPILITE_RANK" = 1 ] || exec "$@"' sh)
    run mpilite -np 2 "${first_only[@]}" mpilite -np 2 "${CPUS[@]}"
    expect_stdout_unordered "$FIRST" "$SECOND"
    # The outer ranks only wait for it.
    expect_waiting "$SPINNING" mpilite -np 1 mpilite -np 2
    run mpilite -np 2 "${first_only[@]}" taskset -c "$SECOND" mpilite -np 2 "${CPUS[@]}"
    expect_stdout "$SECOND"{,}
    run mpilite -np 2 --bind-to hwthread "${first_only[@]}" mpilite -np 2 "${CPUS[@]}"
    expect_stdout "$FIRST"{,}
}

test_spawned_ranks_use_the_whole_node() {
    two_cpus
    use_mpi ompi4
    printf '%s\n' '#!/bin/sh' 'grep Cpus_allowed_list /proc/self/status' "exec '$MPI/dynamic' spawn" | install /dev/stdin child
    run mpilite --timeout 40 -np 2 "$MPI/dynamic" other ./child
    expect_success
    expect_match "$OUT" "^Cpus_allowed_list:.$BOTH\$"
}

test_restart_on_fewer_nodes_shares_anew() {
    two_cpus
    on_login n2 '[ ! -e "$TEST_DIR/work/down" ] || exit 255'
    run mpilite -l --on-failure restart -host n1,n2 sh -c '[ "$MPILITE_RESTART" = 0 ] || exec "$@"; touch down; exit 3' sh "${CPUS[@]}"
    expect_status 0
    expect_stdout_unordered "[0] $FIRST" "[1] $SECOND"
}

test_share_of_a_queued_job_follows_its_slots() {
    two_cpus
    start mpilite --queue -host n1:2 -np 1 sh -c '"$@"; exec sleep 600' sh "${CPUS[@]}"
    wait_for 10 has_lines 1 "^$FIRST\$" "$JOB_OUT"
    run mpilite --queue -host n1:2 -np 1 "${CPUS[@]}"
    expect_stdout "$SECOND"
    expect_waiting "$SPINNING" mpilite --queue -host n1:2 -np 1
    kill "$PID"
    finish
}

test_split_by_socket() {
    two_cpus
    use_mpi ompi4
    local together
    together=$((3 - $(sort -u /sys/devices/system/cpu/cpu{"$FIRST","$SECOND"}/topology/physical_package_id | wc -l)))
    run mpilite --timeout 40 -np 2 "$MPI/basic" socket
    expect_success
    expect_stdout "socket of $together"{,}
}

# A rank reads its peers' places as it starts, and here the last has not started by then.
test_ranks_know_the_cpus_of_later_ones() {
    two_cpus
    use_mpi ompi4
    run mpilite --timeout 40 --bind-to hwthread:overload-allowed -np 24 "$MPI/basic" socket
    expect_success
    expect_equal "$(sort -u "$OUT" | wc -l)" 1
}

test_ranks_that_outnumber_the_cpus_wait_politely() {
    two_cpus
    expect_waiting "$SPINNING" mpilite -np 2
    expect_waiting "$POLITE" mpilite -v -np 3
    expect_match "$ERR" 'for 3 rank.* on 2 CPU.*, mpilite sets .*I_MPI_WAIT_MODE=1 .*OMP_NUM_THREADS=1'
    expect_waiting "$POLITE" mpilite --bind-to none -np 3
    expect_waiting "$POLITE" mpilite -bind-to "user:$FIRST" -np 2
    expect_waiting '1 1 1 passive 2' mpilite -genv OMP_NUM_THREADS 2 -np 2
    I_MPI_WAIT_MODE=0 OMP_NUM_THREADS=4 expect_waiting '0 0 1 passive 4' mpilite --mca mpi_yield_when_idle 0 -np 3
    expect_waiting '0 1' mpilite --torch -np 2
    # GROMACS would refuse the variable.
    run mpilite -np 3 "${SHOW[@]}" -ntomp 2
    expect_stdout '1 1 1 passive'{,,}
}

test_other_jobs_count_while_they_run() {
    two_cpus
    neighbour mpilite --name other
    expect_waiting "$POLITE" mpilite -np 1
    expect_cpus whole "${CPUS[@]}"
    mpilite --suspend other
    expect_waiting "$SPINNING" mpilite -np 2
    mpilite --resume other
    expect_waiting "$POLITE" mpilite -np 2
    kill "$PID"
    finish
    expect_waiting "$SPINNING" mpilite -np 2
    expect_clean
}

test_job_on_other_cpus_does_not_count() {
    two_cpus
    neighbour taskset -c "$FIRST" mpilite
    expect_waiting "$SPINNING" taskset -c "$SECOND" mpilite -np 1
    kill "$PID"
    finish
}

test_job_that_died_does_not_count() { # kills
    two_cpus
    neighbour mpilite
    # shellcheck disable=SC2046 # pids are words
    kill -STOP $(pids mpilite) && kill -KILL $(pids mpilite)
    wait_for 5 count_is 0
    [[ $(find /dev/shm -name ranks) ]]
    expect_waiting "$SPINNING" mpilite -np 2
    mpilite --clean
}

test_of_jobs_that_start_at_once_one_spins_at_most() {
    two_cpus
    local jobs=() job
    for job in 1 2 3 4; do
        start mpilite -np 2 sh -c 'echo $OMPI_MCA_mpi_yield_when_idle >"yield.$0"; until [ -e go ]; do sleep 0.05; done' "$job"
        jobs+=("$PID")
    done
    wait_for 20 test -s yield.1 -a -s yield.2 -a -s yield.3 -a -s yield.4
    touch go
    for job in "${jobs[@]}"; do finish "$job"; done
    (($(cat yield.* | grep -c 1) >= 3))
}

keeper_has_threads() {
    (($(find "/proc/$KEEPER/task" -mindepth 1 -maxdepth 1 | wc -l) == $1))
}

# MPICH 4 never gives way, so its keeper wakes a thread on each CPU.
test_ticker_runs_only_while_the_cpus_are_crowded() {
    two_cpus
    use_mpi mpich4
    start mpilite --name spinning --node-timeout 4 -np 2 "$MPI/basic" exec sh -c 'echo up; exec sleep 600'
    local spinning=$PID
    wait_for 10 has_lines 2 up "$JOB_OUT"
    KEEPER=$(pgrep -x mpilite-keeper)
    keeper_has_threads 1
    neighbour mpilite
    wait_for 10 keeper_has_threads 3
    expect_equal "$(awk '$1 == "Cpus_allowed_list:" { print $2 }' "/proc/$KEEPER"/task/*/status | sort | xargs)" \
        "$(printf '%s\n' "$BOTH" "$FIRST" "$SECOND" | sort | xargs)"
    mpilite --suspend spinning
    wait_for 10 keeper_has_threads 1
    mpilite --resume spinning
    wait_for 10 keeper_has_threads 3
    kill "$PID"
    finish
    wait_for 10 keeper_has_threads 1
    kill "$spinning"
    finish "$spinning"
    expect_clean
}
