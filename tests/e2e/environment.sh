# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# What a rank starts with: arguments, variables, directory and limits.

# expect_variables RANK NAME=VALUE...: in the output of `-l env`.
expect_variables() {
    local rank=$1 entry
    shift
    for entry; do grep -qxF -e "[$rank] $entry" "$OUT" || fail "rank $rank lacks $entry"; done
}

# expect_unset RANK NAME...
expect_unset() {
    local rank=$1
    shift
    expect_no_match "$OUT" "^\[$rank\] ($(IFS='|' && echo "$*"))="
}

test_words_arrive_through_any_login_shell() { # each=bash,tcsh,fish,zsh,busybox
    local words=('!' '!!' '$HOME' "it's" '"' \\ $'a\nb' '' ' ' '*' '`id`' '~' '#' '-n' $'\xff\x01') directory
    if [[ $1 == busybox ]]; then
        ln -s "$(command -v busybox)" sh
        login_shell n1 "$PWD/sh"
    else
        login_shell n1 "$1"
    fi
    login_prints n1 'welcome, with no newline'
    directory=$PWD/${words[*]}
    mkdir "$directory"
    # The launcher's own path is awkward too.
    mkdir "a b!'\\\$x" && cp "$MPILITE" "a b!'\\\$x"
    VALUE=${words[*]} run "a b!'\\\$x/mpilite" -host n1 -wdir "$directory" \
        sh -c 'printf "%s\0" "$VALUE" "$PWD" "$@"' sh "${words[@]}"
    expect_success
    printf '%s\0' "${words[*]}" "$directory" "${words[@]}" | cmp - "$OUT"
}

test_large_environment_and_many_arguments() {
    # shellcheck disable=SC2317 # the ranks call it
    greet() {
        echo "hello $1"
    }
    export -f greet
    run env V{1..5000}=value BIG="$(printf %0100000d 0)" mpilite -host localhost,n1 bash -c \
        'echo $(greet $#) ${5000} ${#BIG} $(env | grep -c "^V[0-9]*=value$")' bash {1..5000}
    expect_success
    expect_stdout 'hello 5000 5000 100000 5000' 'hello 5000 5000 100000 5000'
}

# The inner job's ranks start as if the outer job were not there, but for what its rank has exported.
test_a_job_inside_a_job_gets_none_of_its_variables() { # each=localhost,n2
    local inner=(mpilite -host "$1" env) varies='^(_|SHLVL|PMI_FD|PMIX_(NAMESPACE|SERVER_URI3)|MPILITE_JOB|STANDIN_.*|OMPI_MCA_(mpilite_set|orte_pre.*))='
    same_in_all_jobs() {
        grep -Ev "$varies" "$OUT" | sed -E "s/mpilite-$(sed -n 's/^MPILITE_JOB=//p' "$OUT")/JOB/" | sort
    }
    # To the stand-in's n2, the outer rank is a neighbour on the same CPUs.
    export OMP_WAIT_POLICY=active
    OMPI_MCA_schizo=mine run "${inner[@]}"
    same_in_all_jobs >alone
    run mpilite --on-failure continue --torch --threads 1 --bind-to none -pmi-port env OMPI_MCA_schizo=mine "${inner[@]}"
    expect_success
    same_in_all_jobs | diff alone -

    run mpilite --threads 1 mpilite -x OMP_NUM_THREADS -host "$1" printenv OMP_NUM_THREADS
    expect_stdout 1
}

test_threads_replace_an_exported_count_but_not_one_on_the_command_line() {
    on_login n1 'export OMP_NUM_THREADS=8'
    OMP_NUM_THREADS=9 run mpilite -l --oversubscribe --threads 1 -host localhost,n1,n2 -n 2 printenv OMP_NUM_THREADS : \
        -n 1 -env OMP_NUM_THREADS 3 printenv OMP_NUM_THREADS
    expect_stdout_unordered '[0] 1' '[1] 1' '[2] 3'
}

test_torch_variables() {
    local row rank node local_rank local_size
    MASTER_ADDR=stale run mpilite -l --torch -host n2,n1,n2,n3 -n 3 env : -n 1 -env MASTER_PORT 5 env
    expect_success
    for row in '0 0 0 2' '1 1 0 1' '2 0 1 2' '3 2 0 1'; do
        read -r rank node local_rank local_size <<<"$row"
        expect_variables "$rank" RANK="$rank" WORLD_SIZE=4 GROUP_RANK="$node" LOCAL_RANK="$local_rank" \
            LOCAL_WORLD_SIZE="$local_size"
    done
    expect_equal "$(sed -n 's/.* MASTER_ADDR=//p' "$OUT" | grep -v stale | uniq -c | awk '{ print $1 }')" 4
    expect_equal "$(sed -n 's/^.[012]. MASTER_PORT=//p' "$OUT" | uniq -c | awk '{ print $1 }')" 3
    expect_variables 3 MASTER_PORT=5
}

test_identity_variables() {
    local row rank host node local_rank local_size app
    run mpilite -l -host n2,localhost,n2,n1 -n 3 env : -n 2 env
    expect_success
    for row in '0 n2 0 0 3 0' '1 localhost 1 0 1 0' '2 n2 0 1 3 0' '3 n1 2 0 1 1' '4 n2 0 2 3 1'; do
        read -r rank host node local_rank local_size app <<<"$row"
        expect_variables "$rank" {MPILITE,PMI,OMPI_COMM_WORLD,MV2_COMM_WORLD}_{RANK="$rank",SIZE=5} \
            {{MPILITE,OMPI_COMM_WORLD,MV2_COMM_WORLD}_LOCAL_RANK,MPI_LOCALRANKID}="$local_rank" \
            OMPI_COMM_WORLD_NODE_RANK="$local_rank" \
            {{MPILITE,OMPI_COMM_WORLD,MV2_COMM_WORLD}_LOCAL_SIZE,MPI_LOCALNRANKS}="$local_size" \
            MPILITE_{NODE="$node",NODES=3,HOST="$host",APPNUM="$app",RESTART=0,WORLD=0} \
            GFORTRAN_UNBUFFERED_PRECONNECTED=y PYTHONUNBUFFERED=1
        expect_unset "$rank" RANK WORLD_SIZE LOCAL_RANK MASTER_ADDR 'SLURM_.*'
    done
    expect_file <(cut -d = -f 1 "$OUT" | sort | uniq -d)
    run mpilite -host n1 sh -c 'test -S /proc/self/fd/$PMI_FD && mpilite --jobs | grep -c "^$MPILITE_JOB "'
    expect_stdout 1
}

test_several_programs_make_one_world() {
    use_mpi mpich4
    cp "$MPI/basic" other
    run mpilite -n 1 -host n1 "$MPI/basic" allreduce : -n 2 -host n2,n1 ./other allreduce
    expect_success
    expect_allreduce 2 1 2
    expect_equal "$(cut -d ' ' -f 1 "$LOGINS" | sort | xargs)" 'n1 n2'
}

test_later_sources_win() {
    on_login n1 'export A=login B=login C=login D=login MPILITE_RANK=login'
    run env {B,C,D}=forwarded GFORTRAN_UNBUFFERED_PRECONNECTED=n mpilite -l -host n1 -genv C=job -genv D=job \
        -env D=segment -env MPILITE_RANK=segment env : env
    expect_success
    expect_variables 0 A=login B=forwarded C=job D=segment MPILITE_RANK=0 GFORTRAN_UNBUFFERED_PRECONNECTED=n
    expect_variables 1 D=job MPILITE_RANK=1
    expect_file <(cut -d = -f 1 "$OUT" | sort | uniq -d)
}

test_which_variables_travel() {
    local ordinary=({LD_LIBRARY_PATH,OMP_X,I_MPI_X,MV2_X,UCX_X,FI_X,OMPI_MCA_x,PMIX_MCA_x,SLURM_JOB_ID,PBS_JOBID}'=1'
        SLURM_ARRAY_TASK_ID=1 'LD_PRELOAD=' CUDA_VISIBLE_DEVICES=1 "PATH=$PATH")
    local login=(HOSTNAME HOST HOSTTYPE MACHTYPE OSTYPE USER LOGNAME SHELL MAIL TMPDIR TMP OLDPWD SHLVL _ DISPLAY
        WAYLAND_DISPLAY XAUTHORITY SSH_AUTH_SOCK XDG_RUNTIME_DIR XDG_SESSION_ID DBUS_SESSION_BUS_ADDRESS KRB5CCNAME
        TMUX TMUX_PANE STY GPG_TTY HOME)
    local stale=(PMI_{FD,RANK,PORT} PMIX_{RANK,SERVER_URI4} HYDI_X HYDRA_BSTRAP_X MPI_LOCALX MPIR_CVAR_CH3_INTERFACE_HOSTNAME
        I_MPI_{INFO_X,PIN_INFO,PIN_MAPPING,HYDRA_UUID,PMI_LIBRARY} OMPI_{COMM_WORLD_X,UNIVERSE_SIZE,MCA_orte_x,MCA_ess}
        MV2_COMM_WORLD_X MPIRUN_X FLUX_PMI_X SLURM_{PROCID,LOCALID,NODEID,GTIDS,STEPID,STEP_X,TASK_PID,SRUN_X}
        SLURM_{CPU_BIND,PMI_X,MPI_TYPE} SLURMD_NODENAME PBS_{TASKNUM,NODENUM,VNODENUM} LSB_TASK{ID,INDEX})
    on_login n1 'export PMI_X=stale'
    run env "${ordinary[@]}" "${login[@]/%/=mine}" "${stale[@]/%/=stale}" mpilite -l -host localhost,n1 env
    expect_success
    expect_variables 0 "${ordinary[@]}" "${login[@]/%/=mine}" "PWD=$PWD"
    expect_variables 1 "${ordinary[@]}" "HOME=$HOME" "PWD=$PWD"
    expect_no_match "$OUT" '=stale$|^\[1\] .*=mine$'
    DISPLAY=:7 run mpilite -l -x DISPLAY -genv SLURM_PROCID=3 -host n1 env
    expect_variables 0 DISPLAY=:7 SLURM_PROCID=3
}

test_devices_stay_here_inside_an_allocation() {
    printf '%s\n' localhost n1 >nodes
    PBS_NODEFILE=nodes CUDA_VISIBLE_DEVICES=1 run mpilite -l env
    expect_success
    expect_variables 0 CUDA_VISIBLE_DEVICES=1
    expect_variables 1 PBS_NODEFILE=nodes
    expect_unset 1 CUDA_VISIBLE_DEVICES
}

test_choosing_variables() {
    local choice
    export A=a B=b
    for choice in '-genvnone=' '-genvlist A=a' '-genvexcl A=b' '-genvnone -envall=ab' '-envnone -x B=b'; do
        # shellcheck disable=SC2086
        run mpilite ${choice%=*} -host localhost,n1 -np 2 sh -c 'echo "$A$B $HOME"'
        expect_success
        expect_stdout "${choice#*=} $HOME" "${choice#*=} $HOME"
    done
}

test_loopback_name_is_given_to_mpich_only_on_one_node() {
    run mpilite -l -host localhost env
    expect_variables 0 {PMI,MPIR_CVAR_CH3_INTERFACE}_HOSTNAME=localhost
    run mpilite -l -host localhost,n1 env
    expect_unset 0 {PMI,MPIR_CVAR_CH3_INTERFACE}_HOSTNAME
}

test_job_inside_a_rank() {
    run mpilite -host n1,n2 mpilite -np 3 pmi1_client
    expect_success
    expect_stdout 'pmi1 size 3 ok' 'pmi1 size 3 ok'
}

test_rank_starts_with_nothing_of_mpilites() {
    # Four descriptors, beside find's own: stdio and PMI_FD.
    run mpilite -host localhost,n1 find /proc/self/fd -mindepth 1 ! -lname '/proc/*' ! -lname "$PWD" -printf .
    expect_equal "$(xargs <"$OUT")" '.... ....'
    run mpilite -host localhost,n1 grep -cE '^Sig(Blk|Ign):\s0+$' /proc/self/status
    expect_stdout 2 2
}

test_working_directory() {
    mkdir a b
    ln -s b link
    run mpilite -l -host n1,localhost -n 2 printenv PWD : -wdir a pwd : -wdir link printenv PWD
    expect_success
    expect_stdout_unordered "[0] $PWD" "[1] $PWD" "[2] $PWD/a" "[3] $PWD/b"
    run mpilite -host n1 -np 4 -wdir absent true
    expect_status 125
    expect_stderr "mpilite: rank 0 on n1: cannot enter $PWD/absent: No such file or directory"
}

test_program_search() {
    local place
    mkdir first second
    for place in first second .; do printf '#!/bin/sh\necho %s\n' $place | install -m 755 /dev/stdin $place/app; done
    run mpilite -l -host n1 -path "/absent:$PWD/first" PATH="$PWD/second" app : PATH="$PWD/second" app : app : \
        -wdir second ./app
    expect_success
    expect_stdout_unordered '[0] first' '[1] second' '[2] .' '[3] second'
}

test_umask_and_limits() {
    local show='echo $(umask; ulimit -s; ulimit -c; ulimit -n; ulimit -f; ulimit -l)'
    # ASan would set the launcher's core limit to 0.
    ASAN_OPTIONS+=:disable_coredump=0
    on_login n1 'ulimit -S -n 100'
    run bash -c 'ulimit -S -s unlimited -c 12 -n 300 -f 900000 -l 32; umask 077; exec "$@"' bash \
        mpilite -host localhost,n1 bash -c "$show"
    expect_success
    expect_stdout '0077 unlimited 12 300 900000 32' '0077 unlimited 12 300 900000 32'
    on_login n1 'ulimit -s 4000'
    run mpilite -host n1 bash -c 'echo $(umask; ulimit -s)'
    expect_stdout '0022 4000'
}

test_too_few_open_files() {
    local needed
    run prlimit --nofile=64 mpilite -np 512 touch started
    expect_status 125
    expect_message '512 ranks need [0-9]+ open files, but the hard limit is 64'
    not test -e started
    # The number is enough, also with every rank alive at once.
    run prlimit --nofile=64 mpilite --stdin all -np 40 pmi1_client
    needed=$(grep -oP 'need \K[0-9]+' "$ERR")
    run prlimit --nofile="64:$needed" mpilite --stdin all -np 40 pmi1_client
    expect_success
}

test_awkward_tmpdir() { # each=long,readonly,absent
    export TMPDIR=$PWD/$1
    case $1 in
    long) TMPDIR+=$(printf "%0$((200 - ${#TMPDIR}))d" 0) && mkdir "$TMPDIR" ;;
    readonly) mkdir -m 555 "$TMPDIR" ;;
    esac
    on_login n1 "export TMPDIR=$TMPDIR"
    run mpilite -host localhost,n1 pmi1_client
    expect_success
    expect_stdout 'pmi1 size 2 ok'
    expect_file <(find . -mindepth 2 ! -name 'mpilite-[0-9]*')
}

test_limits_that_a_node_has_raised_stay() {
    on_login n1 'ulimit -S -n 500; ulimit -S -l 64'
    [[ ${SANITIZED-} ]] || ulimit -S -v 90000000
    run bash -c 'ulimit -S -n 300 -l 32; exec "$@"' bash mpilite -host n1 bash -c 'echo $(ulimit -n; ulimit -l; ulimit -v)'
    expect_success
    expect_stdout "500 64 $(ulimit -v)"
}

test_script_without_its_first_line() {
    echo 'echo "$0 $1"' | install /dev/stdin script
    run mpilite -host localhost,n1 ./script 'a b'
    expect_success
    expect_stdout './script a b' './script a b'
}

test_users_settings_beat_the_defaults() {
    use_mpi ompi4
    unset OMPI_MCA_mpi_yield_when_idle
    mkdir -p "$HOME/.openmpi"
    echo 'mpi_yield_when_idle = 1' >"$HOME/.openmpi/mca-params.conf"
    PMIX_PREFIX=/mine run mpilite "$MPI/basic" variables OMPI_MCA_{mpi_yield_when_idle,schizo} PMIX_PREFIX
    expect_stdout OMPI_MCA_schizo=ompi PMIX_PREFIX=/mine
}

# As systemd's RemoveIPC does at a logout.
test_shared_memory_directory_comes_back() {
    run mpilite --timeout 20 --node-timeout 2 sh -c 'd=$OMPI_MCA_osc_sm_backing_directory
        rm -r "${d:?}"; until touch "$d/segment" 2>/dev/null; do sleep 0.1; done'
    expect_success
    expect_clean
}

test_32_bit_system_on_a_64_bit_kernel() {
    [[ $(uname -m) == x86_64 ]] || skip 'it needs a kernel with a second name'
    mkdir bin
    cp "$MPILITE" bin
    on_login n1 "rm $PWD/bin/mpilite; PATH=/usr/bin:/bin"
    run setarch i686 bin/mpilite -v -host n1 uname -m
    expect_stdout i686
    expect_match "$ERR" 'sending mpilite for i686'
}

# Each caller stays connected until it is answered, as the owner of a closing connection is not known.
test_wrong_pmi_id_closes_the_port() {
    run mpilite --timeout 20 -pmi-port bash -c 'for id in $PMI_ID $((PMI_ID ^ 4096)) $PMI_ID; do
        echo "cmd=initack pmiid=$id" | {
            exec 3<>"/dev/tcp/${PMI_PORT/://}"; cat >&3; head -n 3 <&3; } | grep -c "set rank=0"; done; true'
    expect_stdout 1 0 0
    expect_message 'refused a PMI connection: a caller has given a wrong PMI_ID'
}

# WSL 1 has neither way to learn who owns a connection.
test_kernel_that_hides_owners() {
    [[ $(uname -m) == x86_64 ]] || skip "it knows the system calls' numbers of x86-64 only"
    # The filter fails socket(AF_NETLINK), and the mount hides /proc/net.
    cat >without.py <<'END'
import ctypes, os, struct, sys
rules = [(32, 0, 0, 0), (21, 0, 3, 41), (32, 0, 0, 16), (21, 0, 1, 16), (6, 0, 0, 0x50061), (6, 0, 0, 0x7fff0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
assert ctypes.CDLL(None).prctl(22, ctypes.c_long(2), struct.pack("HP", len(rules), ctypes.addressof(code))) == 0
os.execvp(sys.argv[1], sys.argv[1:])
END
    mkdir empty
    run unshare -rm python3 without.py mpilite --timeout 20 sh -c 'agent=$(ps -o ppid= $PPID | xargs)
        mount --bind empty "/proc/$agent/net"; socat -u "TCP:${PMIX_SERVER_URI3##*/}" -'
    expect_message 'this kernel does not tell who owns a TCP connection'
}

test_ids_are_random_on_a_kernel_without_getrandom() {
    run forbid getrandom sh -c 'mpilite printenv MPILITE_JOB && mpilite printenv MPILITE_JOB'
    expect_success
    expect_equal "$(sort -u "$OUT" | grep -cE '^[0-9a-f]{10}$')" 2
}
