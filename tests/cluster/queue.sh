# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Many jobs at once on real nodes: a sweep under --queue, and PyTorch.

is_queued() {
    on head mpilite --jobs | grep -q queued
}

test_slow_caller_ends_a_queued_job() { # nodes=1
    start mpilite --queue -host n1 sh -c 'echo ready; exec sleep 600'
    wait_for 20 has_lines 1 ready "$JOB_OUT"
    start mpilite --queue -host n1 touch ran
    wait_for 20 is_queued
    run strace -o trace -e trace=connect -e inject=connect:delay_exit=300ms mpilite --kill all
    expect_success
    expect_match trace DELAYED
    not test -e ran
    wait_for 10 is_clean
}

# Each rank locks a file for its host and CPU, and the kernel holds that lock exactly as long as the rank lives.
test_sweep_with_kills_never_shares_a_cpu() { # limit=150
    use_mpi mpich5
    local job pid jobs=() signals=(TERM KILL INT) killed=0
    RANDOM=${SEED:-1}
    install /dev/stdin pinned <<'END'
#!/bin/sh
cpu=$MPILITE_HOST.$(awk '$1 == "Cpus_allowed_list:" { print $2 }' /proc/self/status)
exec 9>"$cpu.lock"
flock -n 9 || echo "$cpu" >>shared
echo "$cpu" >>used
trap '' TERM INT
exec "$@"
END
    for job in {1..16}; do
        start mpilite --queue --grace 0.3 --timeout 60 -host n1:2,n2:2 -np $((1 + RANDOM % 4)) --bind-to hwthread \
            ./pinned "$MPI/iterate" $((job % 2 ? 3 : 100000)) 10
        jobs+=("$PID $JOB_OUT")
    done
    # Every other job would run for ever, and its launcher is killed once it computes.
    while ((killed < 8)); do
        for job in "${!jobs[@]}"; do
            pid=${jobs[job]% *}
            if ((job % 2)) && has_lines 1 '^step' "${jobs[job]#* }" && mkdir "killed.$job" 2>/dev/null; then
                kill "-${signals[RANDOM % 3]}" "$pid"
                killed=$((killed + 1))
            fi
        done
        sleep 0.05
    done
    for job in "${!jobs[@]}"; do
        finish "${jobs[job]% *}"
        ((job % 2)) || expect_success
    done
    not test -e shared
    expect_equal "$(sort -u used | grep -cE '^n[12]\.[0-9]+$')" 4
    wait_for 10 is_clean
}

test_two_pytorch_jobs_and_a_restart() { # limit=180
    cat >train.py <<'END'
import os, sys, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + int(sys.argv[1])])
dist.all_reduce(total)
if sys.argv[1] == "10" and os.environ["MPILITE_RESTART"] == "0" and dist.get_rank() == 1:
    os._exit(3)
dist.barrier()
print(dist.get_rank(), int(total))
END
    start mpilite --timeout 150 --torch --on-failure restart -host n1,n2 /usr/bin/python3 train.py 10
    run mpilite --timeout 150 --torch -host n1,n2 /usr/bin/python3 train.py 100
    expect_status 0
    expect_stdout_unordered '0 201' '1 201'
    finish
    expect_status 0
    expect_stdout_unordered '0 21' '1 21'
    expect_match "$ERR" 'restart'
}
