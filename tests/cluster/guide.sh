# shellcheck shell=bash disable=SC2016 # the user's shell expands these
# The commands of README.md and docs/guide.md, taken from the pages themselves. A command block is indented by four
# blanks, and a test names it by words that no other block of its page has.
# shellcheck source=tests/lib/hardware.sh
source "$SOURCE/tests/lib/hardware.sh"

declare -A PAGES=([readme]=README.md [guide]=docs/guide.md)
# A limit for every job whose command gives none.
export MPIEXEC_TIMEOUT=90

# blocks PAGE: its command blocks, each ended by a NUL.
blocks() {
    awk '/^```/ { fenced = !fenced }
        !fenced && sub(/^    /, "") { print; inside = 1; next }
        inside { printf "%c", 0; inside = 0 }
        END { if (inside) printf "%c", 0 }' "$SOURCE/${PAGES[$1]}"
}

# block PAGE WORDS: prints the one block that has these words.
block() {
    local found
    mapfile -d '' found < <(blocks "$1" | grep -zF -e "$2")
    ((${#found[@]} == 1)) || fail "${#found[@]} blocks of ${PAGES[$1]} have: $2"
    printf %s "${found[0]}"
}

# run_block PAGE WORDS: in one shell, up to the first command that fails.
run_block() {
    local text
    text=$(block "$@")
    run bash -ec "$text"
}

# What the guide's reader has: a hostfile, a program, and an input that holds the word $1.
prepare() {
    use_mpi ompi4
    on head cp "$SOURCE"/tests/mpi/{solver.c,common.h} .
    on head mpicc.openmpi -g solver.c -o solver
    printf 'n1:2\nn2:2\n' >hosts
    echo "${1:-plain}" >input
}

# provide NAME PROGRAM: what that name means on PATH, where a machine may have several.
provide() {
    mkdir -p "$TEST_DIR/bin"
    ln -s "$2" "$TEST_DIR/bin/$1"
    PATH=$TEST_DIR/bin:$PATH
}

use_open_mpi_compiler() {
    printf '#!/bin/sh\nexec mpicc.openmpi "$@"\n' | install /dev/stdin "$TEST_DIR/mpicc"
    provide mpicc "$TEST_DIR/mpicc"
}

expect_solved() {
    expect_status 0
    expect_stdout_unordered 'rank '{0,1}' of 4 on n1, threads 1' 'rank '{2,3}' of 4 on n2, threads 1'
    expect_file "${1:-.}/input.result" 10
}

test_every_block_is_run() { # nodes=1
    local page words text
    for page in "${!PAGES[@]}"; do
        # Every test needs the result of `make`, and install.sh builds from a clone.
        printf 'make\n\0' >used
        sed -nE "s/^ +(run_block|[a-z]+=\\$\\(block) $page '([^']+)'.*/\\2/p" "${BASH_SOURCE[0]}" |
            while read -r words; do block "$page" "$words" && printf '\0'; done >>used
        blocks "$page" | while IFS= read -rd '' text; do
            mapfile -d '' words <used
            [[ $(printf '<%s>' "${words[@]}") == *"<$text>"* ]] || fail "no test runs, of ${PAGES[$page]}: $text"
        done
    done
    # Commands in a fence would escape this check. The one fence is train.py.
    expect_equal "$(cd "$SOURCE" && grep -hE '^ *(```|~~~)' "${PAGES[@]}" | tr -d '\n')" '```python```'
}

test_readme() { # limit=120
    use_mpi ompi4
    use_open_mpi_compiler
    ln -s "$MPILITE" "$SOURCE/examples" .
    run_block readme 'examples/hello.c'
    expect_success
    expect_stdout_unordered 'Hello from rank '{0..3}' of 4 on head'
    run_block readme '--check'
    expect_success
    expect_match "$OUT" '^n'{1,2}' +yes ' '^Hello from rank '{0,1}' of 4 on n1$' '^Hello from rank '{2,3}' of 4 on n2$'

    # The benchmark's own input, but with a smaller matrix.
    local sample=/usr/share/doc/hpcc/examples/_hpccinf.txt
    sed -E 's/^[0-9]+( +Ns)$/64\1/; s/^[0-9]+( +NBs)$/16\1/' "$sample" >smaller
    AS=root on head mount -n --bind smaller "$sample"
    lab bare n1
    lab bare n2
    provide python3 /usr/bin/python3
    run_block readme '--share'
    expect_success
    expect_match "$OUT" 'process '{0,1}' of 4 on n1' 'process '{2,3}' of 4 on n2'
    run_block readme 'hpcc'
    expect_success
    expect_match results/hpccoutf.txt '^Success=1$' '^CommWorldProcs=4$'
}

test_first_contact() {
    ln -s "$MPILITE" .
    lab hide n1 mpilite
    lab hide n2 mpilite
    local text
    text=$(block guide 'install -D')
    run bash -ec "$text"$'\ncommand -v mpilite'
    expect_stdout "$HOME/.local/bin/mpilite"

    # The lab has no passwords, so its key serves as one until the reader's own is in place.
    mv "$HOME/.ssh/id_ed25519" password
    rm "$HOME/.ssh/known_hosts"
    run mpilite -host n1 true
    expect_message 'Host key verification failed'
    mv password "$HOME/.ssh/id_rsa"
    run_block guide 'ssh-keygen'
    expect_status 0
    rm "$HOME/.ssh/id_rsa"
    run_block guide 'hosts hostname'
    expect_success
    expect_match "$OUT" '^n'{1,2}' +yes '
    expect_equal "$(tail -n 4 "$OUT" | sort | xargs)" 'n1 n1 n2 n2'
}

cached_files() {
    find "/proc/$(lab init n1)/root$HOME" -path '*/.cache/mpilite/*' -type f -size +0 | wc -l
}

test_nodes_with_nothing_installed() {
    prepare
    lab bare n1
    lab bare n2
    run_block guide '--share -hostfile hosts ./solver'
    expect_solved
    run_block guide '--fetch results -hostfile'
    expect_solved results
    (($(cached_files) > 0))
    run_block guide '--clean --cache'
    expect_status 0
    expect_equal "$(cached_files)" 0
}

test_python_with_nothing_installed() { # limit=180
    prepare
    provide python3 /usr/bin/python3
    lab bare n1
    lab bare n2
    run_block guide 'cat > total.py'
    run_block guide 'python3 total.py'
    expect_success
    expect_stdout 4950 4950
    run_block guide 'write.py'
    expect_success
    expect_stdout 'rank '{0..3}
}

test_openmp() {
    prepare
    use_open_mpi_compiler
    run_block guide '-fopenmp'
    expect_solved
    expect_match "$ERR" 'rank '{0..3}' .*bound to'
    expect_no_match "$OUT" "threads $(nproc)\$"
    run_block guide '--threads'
    expect_status 0
    expect_stdout_unordered 'rank 0 of 2 on n1, threads 2' 'rank 1 of 2 on n2, threads 2'
    expect_match "$ERR" 'rank '{0,1}' .*bound to'
}

# The GPUs are only numbers in a variable, so PyTorch computes on the CPUs.
test_gpus_and_pytorch() { # limit=120
    prepare
    export CUDA_VISIBLE_DEVICES=14,15
    run_block guide '--gpus-per-rank 1 --report-bindings'
    expect_solved
    expect_match "$ERR" 'rank '{0,2}' .*GPUs? 14$' 'rank '{1,3}' .*GPUs? 15$'
    provide python3 /usr/bin/python3
    sed -n '/^```python/,/^```$/ { /^```/!p }' "$SOURCE/docs/guide.md" >train.py
    run_block guide '--torch'
    expect_status 0
    expect_stdout_unordered 'rank '{0..3}' counts 4 ranks'
}

test_sweep() {
    prepare
    on head mkdir cases
    echo plain | tee cases/{a,b,d}.in >/dev/null
    echo crash >cases/c.in
    # A rank that finds both slots of its node taken fails its job.
    mv solver real
    lab bare n1
    lab bare n2
    install /dev/stdin solver <<'END'
#!/bin/sh
for slot in 1 2; do
    exec 9>"$MPILITE_HOST.$slot"
    flock -n 9 && exec ./real "$@"
done
exit 99
END
    run_block guide '--queue'
    expect_success
    expect_stdout 'cases/c.in failed with status 139'
    expect_equal "$(cat cases/{a,b,d}.in.result | xargs)" '3 3 3'
    expect_match cases/c.in.log 'rank 1 on n[12] was killed by SIGSEGV'
}

# The job prints two more steps.
expect_progress() {
    wait_for 60 has_lines $(($(grep -c '^step' week.log) + 2)) '^step' week.log
}

# Starts it from a terminal, which is then closed.
start_week() {
    local text
    on head mkdir -p "$HOME/run" "$HOME/.local/bin"
    ln -s "$MPILITE" "$HOME/.local/bin"
    cd "$HOME/run" || exit
    prepare long
    lab bare n1
    lab bare n2
    text=$(block guide 'nohup')
    pty_shell
    pty_type "$text"
    wait_for 30 has_lines 1 '^step' week.log
    pty_hangup
    pty_finish
    expect_progress
}

# The restart waits some 20 s, for the lost node to end its ranks.
test_week_outlives_a_logout_and_a_node() { # limit=150
    start_week
    lab poweroff n1
    lab boot n1
    wait_for 60 has_lines 4 '^rank . of 2 on' week.log
    expect_progress
    expect_match week.log 'lost n1' 'restarting \(1 of 20\)'
    run ./week.sh
    expect_status 1
    expect_equal "$(grep -c '^step 1$' week.log)" 1
    run_block guide '--ps week'
    expect_success
    expect_match "$OUT" ' week +running ' 'n1 .*solver input' '^step '
    run_block guide '--kill week'
    expect_success
    wait_for 10 is_clean
    not test -e finished
}

test_week_outlives_a_power_cut() { # limit=90
    local line node
    start_week
    for node in head n1 n2; do lab poweroff "$node"; done
    lab boot head
    # As cron would run it, while the nodes are still down.
    line=$(block guide '@reboot')
    local cron=(env -i -C "$HOME" HOME="$HOME" PATH=/usr/bin:/bin MPIEXEC_TIMEOUT=60 sh -c "${line#@reboot }")
    start "${cron[@]}"
    wait_for 40 has_lines 1 'waiting up to' week.log
    for node in n1 n2; do lab boot "$node"; done
    expect_progress
    touch enough
    finish
    expect_success
    expect_file input.result 3
    expect_equal "$(grep -c '^step 1$' week.log)" 1
    # The next boot finds it finished.
    rm week.log
    run "${cron[@]}"
    not test -e week.log
}

sent_packets() {
    awk '$1 == "eth1:" { print $11 }' "/proc/$(lab init n1)/net/dev"
}

test_two_networks() {
    local text
    prepare
    add_network n1 n2
    text=$(block guide '-iface')
    run bash -ec "${text/10.1.0.0/198.19.0.0}"
    expect_solved
    (($(sent_packets) > 10))
    unplug_second n2
    run_block guide '--check -hostfile hosts ./solver'
    expect_status 1
    expect_match "$OUT" 'eth1 .* passes nothing .* -iface 198.18.0.0/24'
}

test_deadlock() { # limit=120
    prepare deadlock
    start mpilite -host n1,n2 ./solver input
    wait_for 30 has_lines 2 '^rank' "$JOB_OUT"
    run_block guide '--stacks'
    expect_success
    expect_match "$OUT" 'MPI_Recv' 'main at .*solver.c:[0-9]+'
    kill -TERM "$PID"
    finish
    run_block guide '--stall-timeout 5'
    expect_status 124
    expect_match "$ERR" 'has stalled' 'MPI_Recv' 'main at .*solver.c:[0-9]+'
    expect_clean
}

test_crash() {
    [[ $(ulimit -Hc) == unlimited ]] || skip "this machine limits core files"
    prepare crash
    run_block guide 'ulimit -c'
    expect_status 139
    expect_match "$ERR" 'rank 3 on n2 was killed by SIGSEGV'
    # Some machines hand core files to a service of their own.
    [[ $(</proc/sys/kernel/core_pattern) == core* ]] || return 0
    expect_match "$ERR" 'left a core file'
    run_block guide 'gdb -batch'
    expect_match "$OUT" ' main .* at .*solver.c:[0-9]+'
}

test_leak() {
    prepare leak
    use_open_mpi_compiler
    run_block guide '--summary'
    expect_solved
    expect_match "$ERR" '^mpilite: 3 +n2 +0 .* ([7-9][0-9]|1[0-9][0-9])\.[0-9]M$' 'balance: .*M \(rank 3 on n2\)$'
    run_block guide '-fsanitize=leak'
    expect_success
    expect_match "$OUT" '^leaks/rank3: .* in leak .*solver.c:[0-9]+' '^leaks/rank3-.* leak of [0-9]+ byte'
    expect_no_match "$OUT" '^leaks/rank[0-2]: .* in leak '
}

test_ci_and_containers() {
    local text
    prepare
    local AS=root
    export AS
    run_block guide '--timeout 10m'
    unset AS
    expect_success
    expect_file input.result 10
    run_block guide '-launcher fork'
    expect_success
    expect_stdout_unordered '['{0,1}'] a' '['{2,3}'] b'
    # The lab's nodes serve as the containers, and the test stands outside them.
    text=$(block guide 'nsenter')
    PID1=$(lab init n1) PID2=$(lab init n2) bash -ec "$text" >out
    OUT=out expect_stdout_unordered 'rank 0 of 2 on n1, threads 1' 'rank 1 of 2 on n2, threads 1'
    expect_file results/input.result 3
}
