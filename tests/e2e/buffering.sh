# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# That stdio holds no line back: through a terminal as stdout, or a setting of the library.

KIND='if [ -t 1 ]; then echo terminal; else echo pipe; fi'

# Makes ./app, which needs Open MPI only through lib/libsolver.so. It prints a line and is killed.
build_solver() {
    mkdir lib
    # shellcheck disable=SC2046 # it gives several words
    cc -shared -fPIC -o lib/libsolver.so -xc - $(pkg-config --cflags --libs ompi-c) <<'TEXT'
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
void solve(void) { MPI_Init(NULL, NULL); puts("before the crash"); raise(SIGKILL); }
TEXT
    cc -o app -xc - -Llib -lsolver "$@" <<<'void solve(void); int main(void) { solve(); }'
}

test_last_lines_of_an_open_mpi_program_arrive() { # each=runpath,variable,wrapper
    local words=()
    use_mpi ompi4
    if [[ $1 == runpath ]]; then
        build_solver '-Wl,-rpath,$ORIGIN/lib'
    else
        build_solver
        words=("LD_LIBRARY_PATH=$PWD/lib")
    fi
    [[ $1 != wrapper ]] || words+=(env)
    run mpilite -host n1 "${words[@]}" ./app
    expect_status 137
    expect_stdout 'before the crash'
    run mpilite --no-pty -host n1 "${words[@]}" ./app
    expect_status 137
    expect_stdout
}

test_options_choose_between_terminal_and_pipe() {
    local row
    for row in 'pipe -q' 'terminal --pty' 'pipe --pty --no-pty' 'terminal -npty -pty'; do
        # shellcheck disable=SC2086 # it holds several words
        run mpilite -host localhost,n1 ${row#* } sh -c "$KIND"
        expect_success
        expect_stdout "${row%% *}" "${row%% *}"
    done
    pty_start mpilite --no-pty sh -c "$KIND"
    pty_expect pipe
    pty_finish
}

test_bytes_pass_a_terminal_unchanged() {
    head -c 1000000 /dev/urandom >input
    run mpilite --pty -host n1 cat input
    expect_success
    cmp input "$OUT"
}

test_python_lines_are_not_held_back() {
    run env -u PYTHONUNBUFFERED mpilite -host n1 python3 -c 'import os; print("last"); os.kill(os.getpid(), 9)'
    expect_status 137
    expect_stdout last
}
