# shellcheck shell=bash disable=SC2034 # the tests read these variables
# The MPI libraries: mpich4 and ompi4 are Debian's; mpich5, mvapich, intel and ompi5 are under $MPI_ROOT.

# use_mpi LIBRARY: exports what the library needs, and sets MPI to the directory of its builds of tests/mpi/
# and examples/, and PEER to the words that start its own launcher. Skips the test if it is not installed.
use_mpi() {
    local prefix=${MPI_ROOT:?}/$1
    MPI=$STAGE/mpi/$1
    case $1 in
    mpich4) PEER=(mpiexec.mpich) ;;
    ompi4) PEER=(mpiexec.openmpi --oversubscribe) ;;
    mpich5 | mvapich | intel) PEER=("$prefix/bin/mpiexec") ;;
    ompi5) PEER=("$prefix/bin/mpiexec" --oversubscribe --prefix "$prefix") ;;
    *) fail "no such MPI library: $1" ;;
    esac
    [[ -d $MPI ]] || skip "$1 is not installed in $prefix; 'make setup-all' installs it, given micromamba"
    case $1 in
    intel) export I_MPI_ROOT=$prefix ;;
    # UCX prints harmless warnings on stdout when spawned worlds part.
    mpich* | mvapich) export UCX_LOG_LEVEL=error ;;
    ompi*)
        # All nodes share a few cores, and each believes that they are its own.
        export OMPI_MCA_mpi_yield_when_idle=1
        # Outside a lab there is only loopback, which Open MPI passes over unless told.
        in_lab || export OMPI_MCA_btl_tcp_if_include=lo
        ;;
    esac
}

# expect_allreduce LOCAL...: the output of `basic allreduce`, given for each rank how many share its node.
expect_allreduce() {
    local lines=() sharing
    for sharing; do lines+=("rank ${#lines[@]} of $# sum $(($# * ($# + 1) / 2)) local $sharing"); done
    expect_stdout_unordered "${lines[@]}"
}

# run_mpi LIBRARY LINES ARGUMENT...: the job prints so many lines that start with "rank", and succeeds. MPICH 4
# often hangs in MPI_Finalize across nodes, under its own launcher too, so it is ended once it has printed them.
run_mpi() {
    local library=$1 count=$2
    shift 2
    if [[ $library == mpich4 ]]; then
        start mpilite "$@"
        wait_for 40 has_lines "$count" '^rank ' "$JOB_OUT"
        kill -TERM "$PID" 2>/dev/null || true
        finish
        expect_status 0 143
    else
        run mpilite "$@"
        expect_status 0
    fi
}
