# shellcheck shell=bash disable=SC2016 # quoted code is for the ranks
# Jobs inside allocations of a real Slurm, on nodes without sshd.

start_slurm() {
    lab slurm
    lab stop-sshd n1
    lab stop-sshd n2
}

test_salloc() {
    use_mpi ompi4
    start_slurm
    run salloc -Q -N 2 -n 4 mpilite "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 2 2 2

    # srun must carry every byte, the launcher's own too, and leave all the node's CPUs to the ranks.
    lab hide n2 mpilite
    head -c 3000000 /dev/urandom >input
    run salloc -Q -N 2 --ntasks-per-node 1 -c 2 mpilite --fanout 1 --link ssh -l --stage ./input --stdin all \
        sh -c 'cmp - input && echo $(hostname) nodes=$SLURM_JOB_NUM_NODES tasks=$SLURM_NTASKS $SLURM_PROCID \
            $(scontrol show step | grep -o "CPUs=[0-9]*")' <input
    expect_success
    expect_stdout_unordered {'[0] n1','[1] n2'}' nodes=2 tasks=2 CPUs=2 CPUs=2'

    run salloc -Q -N 2 -n 2 mpilite sh -c '[ "$(hostname)" = n1 ] || exit 7; sleep 600'
    expect_status 7
    expect_message 'rank 1 on n2'

    run salloc -Q -N 1 -w n1 mpilite -host n2 true
    expect_status 125
    expect_message n2 srun
    wait_for 10 is_clean
}

test_sbatch_and_scancel() {
    use_mpi mpich4
    start_slurm
    run sbatch --parsable -N 2 -n 4 -o log --wrap "mpilite --stage '$MPI/iterate' ./iterate 100000 10"
    expect_success
    local job
    job=$(<"$OUT")
    wait_for 30 has_lines 1 '^step' log
    count_is 2 '^n1 [0-9]+ . \./iterate 100000 10$'
    count_is 2 '^n2 [0-9]+ . \./iterate'
    on head scancel "$job"
    wait_for 15 is_clean
}

test_agent_gets_the_nodes_whole_share() {
    LAB_GPUS=2 start_slurm
    local request show='echo $CUDA_VISIBLE_DEVICES $(scontrol show step | grep -o "CPUs=[0-9]*" | sort -u) $SLURM_EXACT'
    for request in '-n 4 --gpus=4' '--gpus=4 --ntasks-per-gpu=1' '-n 4 --gpus-per-task=1'; do
        # shellcheck disable=SC2086 # these are several options
        SRUN_CPUS_PER_TASK=1 SLURM_EXACT=1 SLURM_LABELIO=1 run salloc -Q -N 2 $request mpilite sh -c "$show"
        expect_success
        expect_stdout '0,1 CPUs=2 1'{,,,}
    done
    for request in --gpus=3 --gpus-per-task=1; do
        run salloc -Q -N 2 -n 3 "$request" mpilite printenv CUDA_VISIBLE_DEVICES
        expect_success
        expect_stdout_unordered 0,1 0,1 0
    done
}
