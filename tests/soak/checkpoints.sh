# shellcheck shell=bash disable=SC2016 # LAMMPS expands these
# GROMACS and LAMMPS, on nodes with only busybox and no shared storage, through three power cuts.
# shellcheck source=tests/lib/water.sh
source "$SOURCE/tests/lib/water.sh"
# shellcheck source=tests/lib/melt.sh
source "$SOURCE/tests/lib/melt.sh"

LONG_JOB=(mpilite --ship --stage . --fetch . --on-failure restart --wait-for-hosts 2m --fetch-every 0.3
    --node-timeout 2 --grace 0.1 --events ../events -host 'n1,n2')

# Each program has prepare_NAME, which sets PROGRAM and RESULT, saved_step_NAME for the checkpoint on the head, and
# first_steps_NAME for those from which the attempts went on.

prepare_gromacs() {
    make_water 6000
    PROGRAM=(gmx_mpi mdrun -cpi -cpt 0.002 -reprod -ntomp 1 -pin off) RESULT=(confout.gro traj_comp.xtc)
}

saved_step_gromacs() {
    gmx dump -cp state.cpt 2>/dev/null | awk '$1 == "step" { print $3 }'
}

first_steps_gromacs() {
    sed -n 's/.*continuing from step \([0-9]*\).*/\1/p' "$1"
}

# The file `step` names a checkpoint once every rank has written its part.
prepare_lammps() {
    cat >input <<'TEXT'
variable attempt getenv MPILITE_RESTART
if $(is_file(step)) then "jump input resume"
TEXT
    print_melt 10 >>input
    cat >>input <<'TEXT'
label save
write_restart saved.$(step).%
run 0 post no
print $(step) file step.new screen no
shell mv step.new step
label resume
clear
variable saved file step
print "attempt ${attempt} goes on from step ${saved}"
read_restart saved.${saved}.%
variable saved delete
fix 1 all nve
run 100 post no
if "$(step) < 5000" then "jump input save"
write_dump all custom result id x y z vx vy vz modify sort id format float %.17g
TEXT
    PROGRAM=(lmp -in input -log none) RESULT=(result)
}

saved_step_lammps() {
    cat step 2>/dev/null
}

first_steps_lammps() {
    awk '$1 == "attempt" && $2 > 0 && !seen[$2]++ { print $NF }' "$1"
}

has_saved_beyond() {
    SAVED=$("saved_step_$1") && ((${SAVED:-0} > $2))
}

is_attempt_running() {
    (($(grep -c '"event": *"rank"' ../events) >= 2 * ($1 + 1)))
}

test_result_is_that_of_an_undisturbed_run() { # nodes=2 limit=400 each=gromacs,lammps
    local lost node attempt=0 least=() step
    use_mpi ompi4
    for node in n1 n2; do lab busybox "$node"; done
    mkdir calm
    cd calm || exit
    "prepare_$1"
    chown -R "$TEST_UID" .
    cp -a . ../rough
    run "${LONG_JOB[@]}" "${PROGRAM[@]}"
    expect_status 0

    cd ../rough || exit
    rm ../events
    start "${LONG_JOB[@]}" "${PROGRAM[@]}"
    for lost in n1 n2 'n1 n2'; do
        wait_for 100 is_attempt_running $((attempt++))
        has_saved_beyond "$1" 0 || SAVED=0
        wait_for 100 has_saved_beyond "$1" "$SAVED"
        least+=("$SAVED")
        for node in $lost; do lab poweroff "$node"; done
        for node in $lost; do lab boot "$node" && lab busybox "$node"; done
    done
    finish
    expect_status 0
    expect_match "$ERR" 'restarting \(3 of 3\)'
    for step in $("first_steps_$1" <(cat "$OUT" "$ERR")); do
        ((step >= least[0])) || fail "an attempt went on from step $step, though step ${least[0]} had been fetched"
        least=("${least[@]:1}")
    done
    expect_equal "${#least[@]}" 0
    for step in "${RESULT[@]}"; do cmp "$step" "../calm/$step"; done
}
