# shellcheck shell=bash disable=SC2016,SC2034 # for awk; the tests read these variables
# For tests of ranks on real CPUs.

CPUS=(awk '$1 == "Cpus_allowed_list:" { print $2 }' /proc/self/status)

# Every host keeps only two CPUs, FIRST and SECOND, which the tests count as cores.
two_cpus() {
    read -r FIRST SECOND < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])')
    [[ $SECOND ]] || skip 'it needs two CPUs'
    taskset -pc "$FIRST,$SECOND" $BASHPID >/dev/null
    BOTH=$("${CPUS[@]}")
}
