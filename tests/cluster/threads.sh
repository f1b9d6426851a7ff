# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# How many threads real programs start, with no option given.
# shellcheck source=tests/lib/cpus.sh
source "$SOURCE/tests/lib/cpus.sh"
# shellcheck source=tests/lib/water.sh
source "$SOURCE/tests/lib/water.sh"

# expect_threads COUNT RANKS ARGUMENT...: each rank prints that count.
expect_threads() {
    run mpilite --timeout 50 -np "${@:2}"
    expect_success
    expect_equal "$(uniq -c "$OUT" | xargs)" "$2 $1"
}

test_threads_fit_the_share() { # nodes=1 each=openmp,openblas,torch
    two_cpus
    local python=(/usr/bin/python3 -c) program
    case $1 in
    openmp) program=("${python[@]}" 'import ctypes; print(ctypes.CDLL("libgomp.so.1").omp_get_max_threads())') ;;
    openblas) program=("${python[@]}" 'import ctypes; print(ctypes.CDLL("libopenblas.so.0").openblas_get_num_threads())') ;;
    torch) program=(--torch "${python[@]}" 'import torch; print(torch.get_num_threads())') ;;
    esac
    [[ $1 == torch ]] || expect_threads 2 1 "${program[@]}"
    expect_threads 1 2 "${program[@]}"
    expect_threads 1 3 "${program[@]}"
}

# set_quota NODE MICROSECONDS: in each 100 ms, by files that only look like those of either version of cgroups.
set_quota() {
    lab hide "$1" /sys/fs/cgroup
    AS=root on "$1" sh -c 'cd /sys/fs/cgroup && mkdir cpu && echo "$0 100000" >cpu.max &&
        echo "$0" >cpu/cpu.cfs_quota_us && echo 100000 >cpu/cpu.cfs_period_us' "$2"
}

# tests/board/jobs.sh has a real quota.
test_cpu_quota_counts() {
    two_cpus
    set_quota n1 100000
    set_quota n2 900000
    run mpilite -host n1:2,n2:2 sh -c 'echo $MPILITE_HOST $OMPI_MCA_mpi_yield_when_idle $OMP_NUM_THREADS'
    expect_stdout_unordered 'n1 1 1'{,} 'n2 0'{,}
    run mpilite -host n1 sh -c 'echo $OMPI_MCA_mpi_yield_when_idle $OMP_NUM_THREADS'
    expect_stdout '0 1'
}

test_gromacs_takes_its_own_thread_count_on_a_crowded_node() { # nodes=1
    two_cpus
    use_mpi ompi4
    make_water 10
    run mpilite --timeout 50 -np 3 gmx_mpi mdrun -ntomp 2 -s topol.tpr
    expect_status 0
    expect_match md.log 'Using 2 OpenMP threads'
}

test_ticker_is_for_the_libraries_that_may_spin() { # nodes=1 each=mpich4,mpich5,mvapich,intel,ompi5
    two_cpus
    use_mpi "$1"
    run mpilite -np 3 "$MPI/basic" exec sh -c 'ls "/proc/$PPID/task" | wc -l'
    expect_equal "$(sort -u "$OUT")" "$([[ $1 == m* ]] && echo 3 || echo 1)"
}
