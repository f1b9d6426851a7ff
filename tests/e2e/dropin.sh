# shellcheck shell=bash disable=SC2016 # quoted code is for other shells
# `make install`, the completions that it installs, and mpilite in the place of another launcher.

# make_here TARGET VARIABLE=VALUE...: with the binary under test.
make_here() {
    run make -s -C "$SOURCE" -o "$MPILITE" BINARY="$MPILITE" "$@"
}

test_install_into_destdir() {
    # As in a cross build, the binary cannot run here.
    echo foreign >foreign
    MPILITE=$PWD/foreign make_here install-links DESTDIR="$PWD/a root" PREFIX=/opt/x
    expect_success
    (cd 'a root' && find . ! -type d -printf '%m %P %l\n' | sort -k 2 | sed 's/ $//') >files
    expect_file files '777 opt/x/bin/mpiexec mpilite' '755 opt/x/bin/mpilite' '777 opt/x/bin/mpirun mpilite' \
        '644 opt/x/share/'{bash-completion/completions/mpilite,fish/vendor_completions.d/mpilite.fish} \
        '644 opt/x/share/'{man/man1/mpilite.1,zsh/site-functions/_mpilite}
    not grep -r "$PWD" 'a root'
}

# The compiler only logs its name and makes an empty file, since what counts is what make asks of it.
# Beside the sources, it is asked whether it can link statically, and then to link.
test_another_compiler_or_flag_rebuilds_everything() {
    printf '%s\n' '#!/bin/sh' 'echo "${0##*/}" >>"$HOME/calls"' 'while [ "$1" != -o ]; do shift; done; : >"$2"' >first
    chmod +x first
    cp first second
    local sources build=(make -s -C "$SOURCE" BUILD="$PWD/build" BINARY="$PWD/built" PREFIX="$PWD")
    sources=$(find "$SOURCE"/src "$SOURCE"/*.c -name '*.c' | wc -l)
    calls() {
        : >"$HOME/calls"
        "${build[@]}" "$@"
        sort "$HOME/calls" | uniq -c | xargs
    }
    expect_equal "$(calls CC="$PWD/first")" "$((sources + 2)) first"
    expect_equal "$(calls CC="$PWD/first")" ''
    expect_equal "$(calls CC="$PWD/second")" "$((sources + 2)) second"
    expect_equal "$(calls CC="$PWD/second" CFLAGS="-DQUOTED='a b'")" "$((sources + 2)) second"
    expect_equal "$(calls CC="$PWD/second" CFLAGS="-DQUOTED='a b'")" ''
    expect_equal "$(calls install)" ''
    expect_file bin/mpilite
}

test_links_do_not_replace_another_launcher() {
    make_here install-links PREFIX="$PWD"
    make_here install-links PREFIX="$PWD"
    expect_success
    rm bin/mpirun
    echo theirs >bin/mpirun
    make_here install-links PREFIX="$PWD"
    expect_status 2
    expect_match "$ERR" "bin/mpirun is another launcher's"
    expect_file bin/mpirun theirs
}

# Each line is typed up to a Tab, and run by a function that shows its words.
test_completion() { # each=bash,zsh,fish
    local share="$PWD/a prefix/share" typed completed
    make_here install PREFIX="$PWD/a prefix"
    mkdir subdirectory
    touch machines.txt subfile
    printf '#!/bin/sh\nIFS=,; echo "words=$*."\n' | install -D /dev/stdin shown/mpilite
    install shown/mpilite shown/solver-program
    PATH=$PWD/shown:$PATH
    case $1 in
    bash)
        echo "PS1='ready> '; . '$share/bash-completion/completions/mpilite'" >rc
        pty_start bash --rcfile rc -i
        ;;
    zsh)
        echo "PS1='ready> '; fpath+=('$share/zsh/site-functions'); autoload compinit; compinit -uD" >"$HOME/.zshrc"
        pty_start zsh -d -i
        ;;
    fish)
        # Without that directory fish starts a daemon to read all man pages.
        mkdir -p "$HOME/.local/share/fish/generated_completions"
        TMPDIR=$HOME XDG_DATA_DIRS=$share pty_start fish -i -C 'function fish_prompt; echo "ready> "; end'
        ;;
    esac
    while IFS='|' read -r typed completed; do
        pty_expect 'ready> ' 30
        pty_type "mpilite $typed"$'\t'
        pty_expect "words=$completed"
    done <<'TEXT'
--node-ti|--node-timeout.
-np 2 -hostf|-np,2,-hostfile.
-hostfile mach|-hostfile,machines.txt.
-wdir sub|-wdir,subdirectory
--on-failure res|--on-failure,restart.
-np 2 solver-pro|-np,2,solver-program.
-np 2 ./solver mach|-np,2,./solver,machines.txt.
TEXT
    pty_expect 'ready> '
    pty_type exit
    pty_finish
}

test_ctest() { # limit=120
    use_mpi mpich4
    make_here install-links PREFIX="$PWD/prefix"
    cat >CMakeLists.txt <<TEXT
cmake_minimum_required(VERSION 3.18)
project(sample C)
find_package(MPI REQUIRED)
enable_testing()
add_executable(hello "$SOURCE/examples/hello.c")
target_link_libraries(hello MPI::MPI_C)
add_test(NAME three COMMAND \${MPIEXEC_EXECUTABLE} \${MPIEXEC_NUMPROC_FLAG} 3 \${MPIEXEC_PREFLAGS}
    \$<TARGET_FILE:hello> \${MPIEXEC_POSTFLAGS})
set_tests_properties(three PROPERTIES PASS_REGULAR_EXPRESSION "2 of 3")
TEXT
    local name
    for name in mpilite mpiexec mpirun; do
        run cmake -B build -DMPIEXEC_EXECUTABLE="$PWD/prefix/bin/$name" -DMPIEXEC_PREFLAGS=--oversubscribe
        expect_success
        run cmake --build build
        expect_success
        run ctest --test-dir build -V --timeout 30
        expect_success
        expect_match "$OUT" "Test command: $PWD/prefix/bin/$name " '100% tests passed'
    done
}

test_hosts_before_the_program() {
    ln -s "$MPILITE" mpirun_rsh
    run ./mpirun_rsh -np 2 n1 n2 A=1 sh -c 'echo $MPILITE_RANK $STANDIN_HOST $A'
    expect_success
    expect_stdout_unordered '0 n1 1' '1 n2 1'
    run mpilite -np 2 n1 n2 ./app
    expect_status 127
    expect_message 'use -host n1,n2'
}

test_segment_file_and_piped_hostfile() {
    printf '%s\n' '-n 1 -env A 1 sh -c "echo $MPILITE_APPNUM $STANDIN_HOST $A$B" # first' \
        "-n 2 \\" 'sh -c "echo $MPILITE_APPNUM $STANDIN_HOST $A$B"' >programs
    run mpilite -f <(printf 'n1:2\nn2\nunused\n') -genv B 2 -configfile programs
    expect_success
    expect_stdout_unordered '0 n1 12' '1 n1 2' '1 n2 2'
    expect_no_match "$LOGINS" unused
}

test_other_launchers_variables() {
    printf '%s\n' head n1 >hosts
    export HYDRA_HOST_FILE=hosts I_MPI_PERHOST=2 OMPI_MCA_plm_rsh_agent=$MPILITE_RSH MPILITE_RSH=
    run mpilite -nolocal sh -c 'echo $STANDIN_HOST'
    expect_success
    expect_stdout n1 n1
    MPIEXEC_TIMEOUT=0.2 run mpilite sleep 600
    expect_status 124
}

test_placement_is_shown() {
    MPILITE_RSH='' run mpilite -host n1:2 -show echo ran
    expect_success
    expect_stdout 'RANKS  HOST  VIA  PROGRAM' '0-1    n1    ssh  echo ran'
    run mpilite -host n1:2 --display-map echo ran
    expect_status 0
    expect_stdout ran ran
    expect_match "$ERR" '^0-1 +n1 .*echo ran$'
}

test_answers_warnings_and_refusals() {
    run mpilite --version
    expect_success
    [[ $(<"$OUT") =~ ^mpilite\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
    run mpilite -help
    expect_success
    expect_match "$OUT" '^Usage: mpilite'
    run mpilite -membind local --allow-run-as-root echo ran
    expect_status 0
    expect_stdout ran
    expect_message '-membind has no effect'
    run mpilite -host n1 -gtool vtune echo ran
    expect_status 2
    expect_stdout
    expect_message '-gtool is not supported: put '
    expect_file "$LOGINS"
}

test_settings_that_cannot_hold_are_not_dropped_in_silence() {
    run mpilite -host n1:2,n2:2 --map-by node -n 2 true : --map-by slot -n 1 true
    expect_status 0
    expect_message 'warning: --map-by holds for every program'
    run mpilite --mca opal_set_max_sys_limits openfiles:900 true
    expect_message 'opal_set_max_sys_limits has no effect'

    mkdir "$HOME"/.{openmpi,prte}
    printf '%s\n' 'btl = self,tcp' 'rmaps_base_oversubscribe = 1' 'hwloc_base_binding_policy = none' >"$HOME/.openmpi/mca-params.conf"
    run mpilite -np 2 true
    expect_success
    local setting
    for setting in openmpi/{orte_default_hostfile,mca_base_env_list,rmaps_base_mapping_policy,plm_rsh_agent} prte/prte_default_hostfile; do
        echo "${setting#*/} = x" >"$HOME/.${setting%/*}/mca-params.conf"
        run mpilite -host n1:2 true
        expect_status 0
        expect_message "${setting#*/}=x has no effect in Open MPI's settings file"
        rm "$HOME/.${setting%/*}/mca-params.conf"
    done
}
