# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# --share and --share-dir: real programs on nodes with only busybox, what ranks see, and how their writes meet.
# shellcheck source=tests/lib/share.sh
source "$SOURCE/tests/lib/share.sh"
# shellcheck source=tests/lib/water.sh
source "$SOURCE/tests/lib/water.sh"

test_a_program_of_each_library() { # each=mpich4,mpich5,mvapich,intel,ompi4,ompi5
    use_mpi "$1"
    strip_nodes n1 n2
    [[ $1 != ompi4 ]] || export OMPI_MCA_osc=^ucx
    run_mpi "$1" 3 -v --timeout 50 --share -host n1:2,n2 "$MPI/traffic" kinds file
    expect_match "$OUT" '^rank '{0,1,2}' ok$'
    expect_match "$ERR" 'n2: fast start sets [^ ]* .'
    expect_clean
}

test_python_and_a_venv() {
    use_mpi ompi4
    strip_nodes n1 n2
    on head /usr/bin/python3 -m venv --without-pip --system-site-packages "$HOME/env"
    echo 'ANSWER = 21' >"$(echo "$HOME"/env/lib/python3*/site-packages)/own.py"
    echo 'import numpy, own; from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(numpy.int64(own.ANSWER)))' >solve.py
    PATH=$HOME/env/bin:$PATH shared -host n1,n2 python3 solve.py
    expect_success
    expect_stdout 42 42
}

test_lammps_behind_a_wrapper() {
    use_mpi ompi4
    strip_nodes n1 n2
    printf '%s\n' 'units metal' 'lattice fcc 3.615' 'region box block 0 6 0 6 0 6' 'create_box 1 box' 'create_atoms 1 box' \
        'pair_style eam' 'pair_coeff 1 1 /usr/share/lammps/potentials/Cu_u3.eam' 'velocity all create 1600 1' \
        'fix 1 all nve' 'run 20' 'write_dump all custom ${to} id x y z modify sort id format float %.17g' >copper
    printf '%s\n' '#!/bin/bash' 'lmp -in copper -log none -screen none -var to "$1"' | install /dev/stdin wrapper
    run mpilite --timeout 50 -np 2 ./wrapper local
    shared -host n1,n2 ./wrapper shared
    expect_success
    cmp local shared
}

test_gromacs() {
    use_mpi ompi4
    strip_nodes n1 n2
    make_water 100
    run mpilite --timeout 50 -np 2 gmx_mpi mdrun -reprod -ntomp 1 -c local.gro
    shared -host n1,n2 gmx_mpi mdrun -reprod -ntomp 1 -c shared.gro
    expect_status 0
    cmp local.gro shared.gro
}

test_random_calls_give_what_one_machine_does() { # limit=120 each=n1/n2,head/n1
    local calls=(/usr/bin/python3 "$SOURCE/tests/cluster/operations.py" "${SEED:-1}" 3000)
    use_mpi ompi4
    strip_nodes n1 n2
    run mpilite --timeout 100 -np 2 "${calls[@]}"
    expect_success
    cp "$OUT" local
    expect_match local 'lock .* EAGAIN$' 'rename .* None$' 'read .* -?[0-9]+$'
    mv tree local_tree
    shared --share-dir "$SOURCE/tests:ro" -host "${1/\//,}" "${calls[@]}"
    expect_success
    expect_equal "$(diff local "$OUT" | head -n 20)" ''
    diff -r --no-dereference local_tree tree
}

test_appends_and_counts_under_locks() {
    strip_nodes n1 n2
    cat >count.py <<'END'
import fcntl, os
for name, lock in ("by_lockf", fcntl.lockf), ("by_flock", fcntl.flock):
    for _ in range(100):
        with open(name, "r+") as file:
            lock(file, fcntl.LOCK_EX)
            count = int(file.read())
            file.seek(0)
            file.write(str(count + 1))
        with open("log", "a") as log:
            log.write(os.environ["MPILITE_RANK"] * 99 + "\n")
END
    on head sh -c 'echo 0 >by_lockf; echo 0 >by_flock'
    shared -host head,n1:2,n2:2 /usr/bin/python3 count.py
    expect_success
    expect_equal "$(<by_lockf) $(<by_flock)" '500 500'
    expect_equal "$(sort log | uniq -c | awk '{ print $1, length($2) }' | uniq -c | xargs)" '5 200 99'
}

test_a_wait_for_a_lock_gives_way_to_a_signal() { # nodes=1
    strip_nodes n1
    start flock -o held sh -c 'echo up; exec sleep 600'
    wait_for 10 has_lines 1 up "$JOB_OUT"
    shared -host n1 flock -w 0.3 held true
    expect_status 1
    expect_within 10
    kill "$(pids '^head [0-9]+ . sleep 600')"
    finish
}

test_a_full_disk_is_told() { # nodes=1
    strip_nodes n1
    mkdir small
    AS=root on head mount -n -t tmpfs -o size=1m,mode=777 tmpfs small
    shared -host n1 sh -c 'head -c 2M /dev/zero >small/large'
    expect_status 1
    expect_match "$ERR" 'No space left on device'
}

test_large_files_and_directories() { # nodes=1
    strip_nodes n1
    head -c 30M /dev/urandom >large
    shared -host n1 sh -c 'cp large copy && mkdir many && cd many && seq -f "a-long-name-for-file-%g" 3000 | xargs touch &&
        ls | wc -l && cd .. && rm -r many'
    expect_success
    expect_stdout 3000
    cmp large copy
    not test -e many
}

test_the_node_keeps_what_is_its_own() { # nodes=1
    on n1 touch /tmp/mine
    mkdir libraries
    cp -a /usr/lib64/. libraries
    echo driver >libraries/libcuda.so.1
    AS=root on n1 mount -n --bind libraries /usr/lib64
    echo '192.0.2.1 only-here' >>"$(lab hosts n1)"
    shared -host n1 sh -c 'hostname; ls /tmp/mine; getent hosts only-here | xargs; id -un; cat "${LD_LIBRARY_PATH%%:*}/libcuda.so.1"'
    expect_success
    expect_stdout n1 /tmp/mine '192.0.2.1 only-here' tester driver
    shared -host n1 -x LD_LIBRARY_PATH=/own "$MPILITE" sh -c 'cat "${LD_LIBRARY_PATH%%:*}/libcuda.so.1"; echo "${LD_LIBRARY_PATH#*:}"'
    expect_success
    expect_stdout driver /own
    on n1 rm /tmp/mine
}

test_nothing_else_is_seen_or_changed() { # nodes=1
    strip_nodes n1
    on head sh -c 'mkdir ../outside data; echo secret >../outside/file; ln -s ../outside/file link; echo input >data/file'
    shared --share-dir data:ro -host n1 sh -c 'cat data/file; for command in "cat link" "cat ../outside/file" "touch /usr/new" \
        "touch data/new" "rm data/file" "ln data/file copy" "touch ../beside" "cat /etc/ssh/../../etc/gshadow"; do
        ! $command 2>/dev/null || echo "$command"; done'
    expect_success
    expect_stdout input
    shared -host n1 sh -c '"$0"' ../outside/file
    expect_status 127
    expect_match "$ERR" 'status 127; --share-dir DIR:ro shows'
}

test_dot_names_of_the_home_are_hidden() { # nodes=1
    strip_nodes n1
    on head sh -c 'cd; mkdir -p .local/bin .local/share; echo secret >.local/share/key; echo seen >file
        printf "#!/bin/sh\necho tool\n" >.local/bin/tool; chmod +x .local/bin/tool'
    PATH=$HOME/.local/bin:$PATH run env -C "$HOME" mpilite --timeout 50 --share -host n1 sh -c 'tool; ls -A . .local | xargs
        for command in "ls .ssh" "cat .local/share/key" "touch .bashrc" "mv file .profile" "touch .local/new"; do
        ! $command 2>/dev/null || echo "$command"; done'
    expect_success
    expect_stdout tool '.: .local file .local: bin'
}

test_refusals_on_the_head() { # nodes=1
    run env -C / mpilite --share -host n1 true
    expect_status 2
    expect_message '--share: cannot share \.: it is the root'
    run mpilite --share-dir missing:ro -host n1 true
    expect_status 2
    expect_message '--share-dir: cannot share missing: No such file'
    run mpilite --share --ship -host n1 true
    expect_status 2
    expect_message '--ship cannot be combined with --share'
    run mpilite --share --dry-run -v -host n1 true
    expect_match "$ERR" '^mpilite: sharing /usr, read-only$' "^mpilite: sharing $PWD, writable\$"
}

test_a_node_that_cannot_do_it() { # each=device,namespace
    local -A cause=([device]='cannot open /dev/fuse: Permission denied; as root there, run: modprobe'
        [namespace]='cannot make a private namespace: No space left on device; as root there, run: sysctl')
    [[ $1 != device ]] || AS=root on n2 chmod 600 /dev/fuse
    # The limit is that of a user namespace in which the login runs, and not the machine's.
    install /dev/stdin confined <<'END'
#!/bin/bash
limited='echo 0 >/proc/sys/user/max_user_namespaces; exec setpriv --inh-caps -all --ambient-caps -all sh'
[[ ${*: -2:1} != n2 ]] || set -- "${@:1:$#-1}" "unshare -Uc --keep-caps sh -c '$limited'"
exec ssh "$@"
END
    [[ $1 != namespace ]] || export MPILITE_RSH=$PWD/confined
    shared -host n1,n2 touch ran
    expect_status 125
    expect_message "n2: --share ${cause[$1]}.*--ship"
    not test -e ran
    expect_clean
    run mpilite --check --share -host n1,n2
    expect_status 1
    expect_match "$OUT" '^n1 +yes' "^n2 +no .*${cause[$1]}"
}

test_root_needs_no_user_namespace() { # nodes=1
    AS=root run env HOME="$TEST_DIR/root" mpilite --timeout 50 --share -host n1 sh -c 'xargs </proc/self/uid_map; stat -f -c %t .; cat /etc/gshadow'
    expect_status 1
    expect_stdout '0 0 4294967295' 65735546
    expect_match "$ERR" 'gshadow: No such file'
}

test_share_dir_leaves_the_nodes_software() { # nodes=1
    strip_nodes n1
    run mpilite --timeout 50 --share-dir . -host n1 sh -c 'ls /usr/bin/python3 2>&-; echo written >file'
    expect_success
    expect_stdout
    expect_file file written
}

test_share_dir_with_ship() {
    use_mpi ompi4
    export OMPI_MCA_osc=^ucx
    strip_nodes n1 n2
    cp "$MPI/traffic" .
    run mpilite --timeout 50 --share-dir . --ship -host head,n1,n2 ./traffic kinds file
    expect_success
    expect_stdout_unordered 'rank '{0,1,2}' ok'
    expect_clean
}

# make_tool WORD: a large script and a small one, in an installation on the disk.
make_tool() {
    mkdir -p "$TEST_DIR/tool/bin"
    { printf '%s\n' '#!/bin/sh' "echo $1; exit"; head -c 1M /dev/zero | tr '\0' '#'; } >"$TEST_DIR/tool/bin/large"
    printf '%s\n' '#!/bin/sh' "echo $1; large" >"$TEST_DIR/tool/bin/small"
    chmod +x "$TEST_DIR"/tool/bin/*
    touch -d 2020-02-02 "$TEST_DIR"/tool/bin/*
}

received_kib() {
    awk '$1 == "eth0:" { print int($2 / 1024) }' "/proc/$(lab init "$1")/net/dev"
}

has_settled() {
    (($(date +%s) - $(stat -c %Z "$1") > 3))
}

test_software_is_cached_and_never_stale() { # nodes=1
    local word before
    strip_nodes n1
    for word in first other; do
        make_tool "$word"
        wait_for 10 has_settled "$TEST_DIR/tool/bin/small"
        for _ in cold warm; do
            before=$(received_kib n1)
            PATH=$TEST_DIR/tool/bin:$PATH shared -host n1 sh -c 'small; /usr/bin/python3 -c "import json"'
            expect_success
            expect_stdout "$word" "$word"
        done
        # mpilite itself is sent again too.
        (($(received_kib n1) - before < 200 + $(stat -c %s "$MPILITE") / 1000)) || fail "a warm job got $(($(received_kib n1) - before)) KiB"
    done
    on n1 sh -c 'for file in ~/.cache/mpilite/v2/*.shared; do [ -e "$file" ] && printf damage 1<>"$file"; done'
    PATH=$TEST_DIR/tool/bin:$PATH shared -host n1 small
    expect_stdout other other
}

test_software_that_is_replaced_during_a_job() { # nodes=1
    strip_nodes n1
    mkdir data
    for name in open later gone; do yes old | head -c 2M >"data/$name" || true; done
    start mpilite --timeout 50 --share --share-dir data:ro -host n1 sh -c 'exec 3<data/open; ls data >/dev/null; echo up
        until [ -e go ]; do sleep 0.05; done; tail -n 1 <&3; tail -qn 1 data/later; test -r data/gone && cat data/gone; true'
    wait_for 20 has_lines 1 up "$JOB_OUT"
    for name in open later; do echo new >new && mv new "data/$name"; done
    rm data/gone
    touch go
    finish
    expect_status 0
    expect_stdout up old new
}

test_a_rank_stays_in_a_directory_that_another_node_renames() {
    strip_nodes n1 n2
    on head mkdir run
    shared -host n1,n2 sh -c 'top=$PWD; if [ "$MPILITE_RANK" = 0 ]; then
            cd run; : >"$top/in"; until [ -e "$top/moved" ]; do sleep 0.05; done; echo old >result; ls
        else
            until [ -e in ]; do sleep 0.05; done; mv run run.old; mkdir run; echo precious >run/result; : >moved
        fi'
    expect_success
    expect_stdout result
    expect_equal "$(cat run/result run.old/result | xargs)" 'precious old'
}

test_a_file_that_keeps_being_replaced_or_linked_always_opens() {
    strip_nodes n1 n2
    cat >status.py <<'END'
import os
rank = int(os.environ["MPILITE_RANK"])
for step in range(400):
    if rank == 0:
        with open("new", "w") as file:
            file.write("whole")
        os.rename("new", "status")
    elif rank == 1:
        os.link("data", "snapshot")
        os.unlink("snapshot")
    else:
        assert open("status").read() == open("data").read() == "whole"
END
    on head sh -c 'printf whole >status; printf whole >data'
    shared -host n1,n2:4 /usr/bin/python3 status.py
    expect_success
}

is_open() {
    [[ $(find /proc/[0-9]*/fd -lname "$PWD/$1*" 2>/dev/null) ]]
}

test_a_removed_file_gives_its_room_back() { # nodes=1
    strip_nodes n1
    start mpilite --timeout 50 --share -host n1 sh -c 'echo text >file; ls file; exec sleep 600'
    wait_for 20 has_lines 1 file "$JOB_OUT"
    rm file
    wait_for 10 not is_open file
    kill "$PID"
    finish
}

test_more_files_than_the_head_may_open() { # nodes=1
    strip_nodes n1
    mkdir data
    seq 600 | split -l 1 -a 3 - data/
    run sh -c 'ulimit -n 400; exec "$@"' sh mpilite --timeout 50 --share --cache-size 0 --share-dir data:ro -host n1 sh -c 'cat data/* | wc -l'
    expect_success
    expect_stdout 600
}

# expect_exports PATH...: the last dry run would share these below the test's directory, read-only, and no more.
expect_exports() {
    expect_equal "$(sed -n "s|^mpilite: sharing $TEST_DIR/\(.*\), read-only\$|\1|p" "$ERR" | xargs)" "$*"
}

test_which_installations_are_shared() { # nodes=1
    local dry=(mpilite --share --dry-run -v -host n1)
    on head sh -c 'cd ..; mkdir -p disk/cargo/bin disk/cargo/lib home/.tool app/bin app/share state/lib/modules project/lib/run project/bin scripts
        ln -s ../disk/cargo home/.cargo; cp /bin/true app/bin/solver; cp /bin/true project/lib/run/app'
    PATH=$HOME/.cargo/bin:$HOME/.tool:$PATH PYTHONPATH=$TEST_DIR/state/lib/modules run "${dry[@]}" true
    expect_exports disk/cargo/bin disk/cargo/lib state/lib/modules
    run env -C ../project/lib/run "${dry[@]}" ./app
    expect_exports
    printf '%s\n' '#!/bin/sh' '. ./none' "exec $TEST_DIR/app/bin/solver" >../scripts/job
    run "${dry[@]}" bash "$TEST_DIR/scripts/job"
    expect_exports app scripts
}
