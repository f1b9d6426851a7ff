# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Ranks on real CPUs. tests/unit/test_bind.c has the rules, on larger machines.
# shellcheck source=tests/lib/ready.sh
source "$SOURCE/tests/lib/ready.sh"
# shellcheck source=tests/lib/cpus.sh
source "$SOURCE/tests/lib/cpus.sh"

test_binding() {
    two_cpus
    run mpilite --report-bindings -host n1 "${CPUS[@]}"
    expect_stdout "$BOTH"
    expect_stderr 'mpilite: n1: rank 0 is not bound'
    run mpilite -l --bind-to hwthread --report-bindings -host n1:2 "${CPUS[@]}"
    expect_stdout_unordered "[0] $FIRST" "[1] $SECOND"
    expect_stderr "mpilite: n1: rank "{"0 is bound to CPUs $FIRST","1 is bound to CPUs $SECOND"}
    run mpilite --use-hwthread-cpus --cpu-set 1 --bind-to hwthread "${CPUS[@]}"
    expect_stdout "$SECOND"
    run mpilite --use-hwthread-cpus --threads 2 sh -c 'echo $OMP_NUM_THREADS $("$@")' sh "${CPUS[@]}"
    expect_stdout "2 $BOTH"
    run mpilite -l -np 2 -bind-to "user:$SECOND,$FIRST" "${CPUS[@]}"
    expect_stdout_unordered "[0] $SECOND" "[1] $FIRST"
    for unit in core socket numa; do
        run taskset -c "$SECOND" mpilite --bind-to $unit "${CPUS[@]}"
        expect_success
        expect_stdout "$SECOND"
    done
}

test_shared_cpus_are_told() {
    two_cpus
    run mpilite -l --bind-to hwthread -host n1:3 "${CPUS[@]}"
    expect_status 0
    expect_stdout_unordered "[0] $FIRST" "[1] $SECOND" "[2] $FIRST"
    expect_message 'n1: warning: ranks share CPUs'
    run mpilite --nooversubscribe --bind-to hwthread -host n1:3 touch started
    expect_status 2
    expect_message 'n1: ranks share CPUs.*--nooversubscribe forbids'
    not test -e started
}

test_count_waits_for_the_nodes_hardware() {
    two_cpus
    on_login n2 "taskset -pc $SECOND \$\$ >/dev/null"
    run mpilite -l -host n1,n2 --map-by ppr:1:hwthread sh -c 'echo $MPILITE_HOST $MPILITE_SIZE $("$@")' sh "${CPUS[@]}"
    expect_success
    expect_stdout_unordered "[0] n1 3 $FIRST" "[1] n1 3 $SECOND" "[2] n2 3 $SECOND"
    # A host has room for one such rank, so the second goes on to the next. The third host is not needed.
    : >"$LOGINS"
    run mpilite -l -host n1:2,n3:2,n4:2 -np 2 --map-by slot:PE=2:HWTCPUS printenv MPILITE_HOST
    expect_success
    expect_stdout_unordered '[0] n1' '[1] n3'
    expect_no_match "$LOGINS" '^n4'
    expect_clean
}

test_rank_file() {
    two_cpus
    printf '\xef\xbb\xbfrank 1=n1 slot=0\r\n# a comment\r\nrank 0=n2 slot=1\r\n' >ranks
    run mpilite -l --use-hwthread-cpus --rankfile ranks sh -c 'echo $MPILITE_HOST $("$@")' sh "${CPUS[@]}"
    expect_success
    expect_stdout_unordered "[0] n2 $SECOND" "[1] n1 $FIRST"
    echo 'rank 2=n1 slot=x' >>ranks
    run mpilite --rankfile ranks true
    expect_status 2
    expect_message "ranks:4: bad slot 'x'"
    echo 'rank 0=n1 slot=999' >ranks
    run mpilite --rankfile ranks true
    expect_status 2
    expect_message 'n1: the job may use no slot=999'
}

test_gpus() {
    CUDA_VISIBLE_DEVICES=4,5,6,7 run mpilite -l -host n1:2 --gpus-per-rank 2 --bind-to none --report-bindings printenv CUDA_VISIBLE_DEVICES
    expect_stdout_unordered '[0] 4,5' '[1] 6,7'
    expect_match "$ERR" 'rank 1 is not bound, and has GPUs 6,7'
    CUDA_VISIBLE_DEVICES=4,5 run mpilite --dry-run --json -np 2 --gpus-per-rank 1 true
    expect_json "$OUT" '.[] | [.cpus, .gpus]' '[null,["4","5"]]'
}

# As torch.distributed meets: rank 0 listens, and the others connect.
test_torch_variables() {
    cat >meet.py <<'END'
import os, socket
e = os.environ
address = e["MASTER_ADDR"], int(e["MASTER_PORT"])
if e["RANK"] == "0":
    with socket.create_server(("", address[1])) as server:
        for _ in range(int(e["WORLD_SIZE"]) - 1):
            server.accept()
else:
    while socket.socket().connect_ex(address):
        pass
print(e["RANK"], e["WORLD_SIZE"], e["LOCAL_RANK"], e["LOCAL_WORLD_SIZE"])
END
    MASTER_ADDR=stale MASTER_PORT=1 run mpilite --timeout 20 --torch -np 3 python3 meet.py
    expect_success
    expect_stdout_unordered '0 3 0 3' '1 3 1 3' '2 3 2 3'
}
