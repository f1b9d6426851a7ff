# shellcheck shell=bash
# Debian's own MPI programs, on two nodes.

test_hpcc() { # limit=120
    use_mpi ompi4
    sed -E 's/^[0-9]+( +Ns)$/200\1/; s/^[0-9]+( +Ps)$/1\1/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
    run mpilite -host n1,n2 hpcc
    expect_success
    expect_match hpccoutf.txt '^Success=1$' '^CommWorldProcs=2$'
}

test_netpipe() {
    use_mpi ompi4
    run mpilite -host n1,n2 NPopenmpi -i -n 3 -u 65536
    expect_status 0
    expect_match "$OUT" '^0: n1$' '^1: n2$'
    expect_match "$ERR" ' 49153 bytes .* Integrity check passed'
}

test_mpi4py() {
    use_mpi ompi4
    run mpilite -host n1,n2 /usr/bin/python3 -m mpi4py.bench helloworld
    expect_success
    expect_stdout_unordered 'Hello, World! I am process 0 of 2 on n1.' 'Hello, World! I am process 1 of 2 on n2.'
}

# The pool fills the universe: one worker on each host that has no rank.
test_mpi4py_futures() { # nodes=3
    use_mpi ompi4
    cat >pool.py <<'PYTHON'
from mpi4py import MPI
from mpi4py.futures import MPIPoolExecutor

def meet(_):
    return MPI.COMM_WORLD.allgather(MPI.Get_processor_name())

if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        print(*pool.map(meet, range(2)))
        print(sum(pool.map(pow, range(100), [2] * 100)))
PYTHON
    run mpilite -host n1,n2,n3 -np 1 /usr/bin/python3 pool.py
    expect_success
    expect_stdout "['n2', 'n3'] ['n2', 'n3']" 328350
}
