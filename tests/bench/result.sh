# shellcheck shell=bash disable=SC2016 # the inner shells expand these
# The time to a program's result on the head, beside its library's own launcher. Neither is given any setting.
# shellcheck source=tests/lib/water.sh
source "$SOURCE/tests/lib/water.sh"
# shellcheck source=tests/lib/melt.sh
source "$SOURCE/tests/lib/melt.sh"

# For ranks with threads, four ranks for each core, four jobs at once, and ranks without threads. Where the
# library alone decides, the target is only to be no slower.
declare -A RESULT_TARGETS=([ompi4]='0.4 0.5 0.5 0.85' [ompi5]='0.1 0.25 1 1' [mpich5]='0.05 0.1 0.15 0.8'
    [intel]='0.7 0.9 0.5 0.9' [mpich4]='1 1 1 1' [mvapich]='1 1 1 1')

timed_jobs() {
    lab on head stopwatch 120 bash -c 'for _ in $(seq "$0"); do "$@" & jobs+=($!); done
        for job in "${jobs[@]}"; do wait "$job" || exit; done' "$COPIES" "$@" </dev/null 2>/dev/null
}

timed_mpilite() {
    timed_jobs mpilite "${WORK[@]}"
}

timed_own() {
    timed_jobs "${PEER[@]}" "${WORK[@]}"
}

# race_to_result TITLE TARGET COPIES RANKS PROGRAM...: for the library in LIBRARY.
race_to_result() {
    local COPIES=$3 WORK=(-n "${@:4}")
    use_mpi "$LIBRARY"
    unset OMPI_MCA_mpi_yield_when_idle
    # Open MPI refuses more ranks than cores without this option, and binds no ranks with it.
    (($4 > $(nproc))) || read -ra PEER <<<"${PEER[*]/--oversubscribe/}"
    alternate 3 mpilite own
    printf '\n%s, %s: median ms (quartiles) of 3\n' "$1" "$LIBRARY"
    show own
    compare mpilite own "$2"
}

row_result() {
    local LIBRARY targets cores
    cores=$(nproc)
    for LIBRARY in "${LIBRARIES[@]}"; do
        read -ra targets <<<"${RESULT_TARGETS[$LIBRARY]}"
        use_mpi "$LIBRARY"
        race_to_result 'A rank for each core, with OpenMP, 1,000 steps' "${targets[0]}" 1 "$cores" "$MPI/steps_threaded" 1000
        race_to_result 'Four ranks for each core, 300 steps' "${targets[1]}" 1 $((4 * cores)) "$MPI/steps_plain" 300
        race_to_result 'Four jobs at once, 1,000 steps' "${targets[2]}" 4 "$cores" "$MPI/steps_plain" 1000
        race_to_result 'A rank for each core, 20,000 steps' "${targets[3]}" 1 "$cores" "$MPI/steps_plain" 20000
    done
}

# Debian builds all three with Open MPI 4.
row_programs() {
    local LIBRARY=ompi4
    cat >products.py <<'TEXT'
import numpy
from mpi4py import MPI
a = numpy.random.default_rng(1).random((200, 200))
for _ in range(1000):
    MPI.COMM_WORLD.allreduce((a @ a).sum())
TEXT
    printf '%s\n' "$(print_melt 10)" 'fix 1 all nve' 'run 1000' >melt
    make_water 2000
    race_to_result 'mpi4py with numpy' 1 1 "$(nproc)" /usr/bin/python3 products.py
    race_to_result LAMMPS 1 1 "$(nproc)" lmp -in melt -log none
    race_to_result GROMACS 1 1 "$(nproc)" gmx_mpi -nobackup mdrun
}
