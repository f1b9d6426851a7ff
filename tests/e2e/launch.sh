# shellcheck shell=bash
# Starting jobs, here and through the stand-in remote shell.

test_local_mpi_job() {
    use_mpi mpich4
    run mpilite -np 3 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 3 3 3
    expect_file "$LOGINS"
    expect_clean
}

test_one_login_for_each_host() {
    run mpilite -host n1,n2,n1,n1 pmi1_client
    expect_success
    expect_stdout 'pmi1 size 4 ok'
    expect_equal "$(cut -d ' ' -f 1 "$LOGINS" | sort | xargs)" 'n1 n2'
    expect_clean
}
