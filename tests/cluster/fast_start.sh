# shellcheck shell=bash disable=SC2016 # the ranks' shells expand these
# Fast start: what it sets, when it holds back, and that programs work as they do without it.
# shellcheck source=tests/lib/hardware.sh
source "$SOURCE/tests/lib/hardware.sh"

BTL='OMPI_MCA_btl=^ofi,usnic,openib,uct' MTL='OMPI_MCA_mtl=^ofi,psm,psm2' UCX='UCX_MEM_EVENTS=n'
HWLOC=HWLOC_PLUGINS_BLACKLIST=hwloc_gl

# expect_set 'VARIABLE=VALUE...' ARGUMENT...: of fast start's four variables, a rank has these. It starts no MPI.
expect_set() {
    local wanted=$1
    shift
    run mpilite "$@" "$MPI/basic" variables OMPI_MCA_btl OMPI_MCA_mtl UCX_MEM_EVENTS FI_PROVIDER_PATH
    expect_status 0
    expect_equal "$(sed -E 's|/dev/shm/mpilite-[^/]*/|SCRATCH/|' "$OUT" | xargs)" "$wanted"
}

# settings FILE LINE...
settings() {
    mkdir -p "${1%/*}"
    printf '%s\n' "${@:2}" >"$1"
}

# Debian's file excludes the component with which Open MPI 4 does one-sided calls over TCP, under any launcher.
allow_one_sided() {
    [[ $1 != ompi4 ]] || export OMPI_MCA_osc=^ucx
}

test_what_fast_start_sets() { # nodes=1
    use_mpi ompi5
    expect_set "$BTL $MTL $UCX" -v -host n1
    grep -qxF "mpilite: n1: fast start sets $HWLOC $BTL $MTL $UCX" "$ERR" || fail '-v does not list them'
    expect_set '' --no-fast-start -host n1
    MPILITE_FAST_START=0 expect_set ''
    # Debian's settings file excludes some components already.
    use_mpi ompi4
    expect_set "OMPI_MCA_btl=^uct,openib,ofi,usnic $MTL"
    expect_stderr
    for library in mpich4 mpich5 mvapich; do
        use_mpi "$library"
        expect_set "$UCX"
    done
    use_mpi intel
    expect_set FI_PROVIDER_PATH=SCRATCH/providers-0
    expect_clean
}

test_fast_start_leaves_devices_alone() { # nodes=1
    local path
    use_mpi ompi5
    for path in /sys/class/infiniband/mlx5_0 /dev/infiniband/uverbs0 /dev/hfi1_0 /sys/class/cxi/cxi0; do
        pretend head "$path"
        expect_set '' -v
        expect_match "$ERR" "fast start holds back: there is $path\$"
        (use_mpi intel && expect_set '')
        AS=root on head rmdir "$path"
    done
    # Those left empty directories, as a driver without a device does.
    expect_set "$BTL $MTL $UCX"
    for path in /dev/nvidia0 /sys/module/nvidia /dev/kfd /dev/xpmem /dev/knem; do
        pretend head "$path"
        expect_set "$BTL $MTL"
        AS=root on head rmdir "$path"
    done
    lab hide head /sys
    expect_set ''
}

test_a_cluster_of_both_kinds_of_node() { # each=mpich5,intel,ompi4,ompi5
    use_mpi "$1"
    allow_one_sided "$1"
    pretend n2 /sys/class/infiniband/mlx5_0
    run mpilite -v -host n1,n2 "$MPI/traffic" kinds file
    expect_status 0
    expect_stdout_unordered 'rank '{0,1}' ok'
    expect_match "$ERR" "^mpilite: n1: fast start sets $HWLOC ." "^mpilite: n2: fast start sets $HWLOC\$" \
        '^mpilite: n2: fast start holds back: there is'
}

# Open MPI hands all its variables to the children, and a launcher all of its own.
test_fast_start_is_decided_anew_after_a_spawn_or_in_a_nested_launcher() { # each=ompi4,ompi5
    use_mpi "$1"
    pretend n2 /dev/hfi1_0
    settings ./child '#!/bin/sh' "echo \"btl=\$OMPI_MCA_btl mtl=\$OMPI_MCA_mtl\"; exec '$MPI/dynamic' spawn"
    chmod +x child
    run mpilite -host n1,n2 -np 1 "$MPI/dynamic" other ./child n2
    expect_success
    expect_match "$OUT" '^btl= mtl=$' '^merged 2 sum 3$'
    expect_set '' -host n1 "$MPI/basic" exec "$MPILITE" -host n2
    expect_set "$MTL" -host n1 "$MPI/basic" exec "$MPILITE" -host n2 --mca mtl "${MTL#*=}"
    expect_set '' "$MPI/basic" exec "$MPILITE" --no-fast-start
}

test_the_users_variables_stand() { # nodes=1
    use_mpi ompi5
    OMPI_MCA_btl=self,tcp expect_set "OMPI_MCA_btl=self,tcp $MTL $UCX"
    expect_set "$BTL OMPI_MCA_mtl=^psm $UCX" --mca mtl ^psm
    expect_set "$BTL $MTL UCX_MEM_EVENTS=y" -genv UCX_MEM_EVENTS y
    echo 'export OMPI_MCA_btl=^sm' >"$HOME/.bashrc"
    expect_set "OMPI_MCA_btl=^sm $MTL $UCX" -host n1
    use_mpi intel
    FI_PROVIDER_PATH=/mine expect_set FI_PROVIDER_PATH=/mine
}

test_the_users_settings_files_stand() { # nodes=1
    local user=$HOME/.openmpi/mca-params.conf
    use_mpi ompi5
    settings "$user" '# mine' 'btl = ^sm' '' 'mtl=ofi'
    expect_set "OMPI_MCA_btl=^sm,ofi,usnic,openib,uct $UCX"
    # The user's file wins over Debian's.
    (use_mpi ompi4 && expect_set 'OMPI_MCA_btl=^sm,ofi,usnic,openib,uct')
    settings "$user" '/*' 'btl = ^sm' '*/'
    expect_set "$UCX"
    rm "$user" && mkfifo "$user"
    expect_set "$UCX"
    rm "$user"
    expect_set "$UCX" --mca mca_base_param_files "$PWD/any"
    expect_set "$UCX" --mca mca_base_envar_file_prefix any

    # An installation that has moved, or was shipped.
    OPAL_PREFIX=$PWD/moved expect_set "$UCX"
    settings moved/etc/openmpi-mca-params.conf 'btl = self,tcp'
    OPAL_PREFIX=$PWD/moved expect_set "$MTL $UCX"
    OPAL_SYSCONFDIR=$PWD/moved/etc expect_set "$MTL $UCX"
    settings moved/etc/openmpi-mca-params-override.conf 'mtl = ^psm'
    OPAL_PREFIX=$PWD/moved expect_set "$UCX"
    settings root/etc/openmpi/openmpi-mca-params.conf 'btl = self,tcp'
    (use_mpi ompi4 && OPAL_DESTDIR=$PWD/root expect_set "$MTL")

    for directory in "$HOME" . named; do
        settings "$directory/ucx.conf" 'UCX_MEM_EVENTS = y'
        UCX_CONFIG_DIR=named expect_set "$BTL $MTL"
        rm "$directory/ucx.conf"
    done
    lab hide head "$MPI_ROOT/ompi5/etc/ucx"
    AS=root on head sh -c 'echo UCX_MEM_EVENTS=y >"$0"' "$MPI_ROOT/ompi5/etc/ucx/ucx.conf"
    expect_set "$BTL $MTL"
}

# Each of these needs something that fast start would otherwise skip.
test_one_choice_does_not_collide_with_another_default() { # nodes=1
    use_mpi ompi5
    run mpilite -n 2 --mca pml cm --mca opal_common_ofi_provider_include tcp "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 2
    expect_set "$BTL $UCX" --mca pml cm
    expect_set "OMPI_MCA_btl=^usnic,openib,uct OMPI_MCA_mtl=^psm,psm2 $UCX" --mca mtl_ofi_provider_include tcp
    run mpilite -n 2 --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 2
    use_mpi mpich5
    UCX_RCACHE_ENABLE=y run mpilite -n 2 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 2
    use_mpi intel
    local list=("$MPI/basic" exec sh -c 'ls "$FI_PROVIDER_PATH"')
    run mpilite "${list[@]}"
    expect_stdout lib{rxm,shm,tcp}-fi.so
    run mpilite --ship --cache-size 0 "${list[@]}"
    expect_stdout lib{rxm,shm,tcp}-fi.so
    # As Intel's activation script sets it.
    FI_PROVIDER_PATH=$I_MPI_ROOT/lib:/usr/lib64/libfabric run mpilite "${list[@]}"
    expect_stdout lib{rxm,shm,tcp}-fi.so
    FI_PROVIDER_PATH=$I_MPI_ROOT/lib:/usr/lib64/libfabric run mpilite -n 2 "$MPI/basic" allreduce
    expect_allreduce 2 2
    PSM3_HAL=sockets run mpilite "${list[@]}"
    expect_stdout lib{psm3,rxm,shm,tcp}-fi.so
    I_MPI_OFI_PROVIDER=PSM2 run mpilite "${list[@]}"
    expect_stdout lib{psmx2,rxm,shm,tcp}-fi.so
}

test_fast_start_behind_python() { # nodes=1
    local code='import os; print(os.getenv("OMPI" + "_MCA_mtl"))'
    use_mpi ompi4
    settings ./uses.py '#!/usr/bin/env python3' 'from mpi4py import MPI' "$code"
    chmod +x uses.py
    export PATH=/usr/bin:$PATH
    run mpilite /usr/bin/python3 -u uses.py : ./uses.py
    expect_success
    expect_stdout "${MTL#*=}" "${MTL#*=}"
    # Without mpi4py, with two of them, or with a script that may choose for itself, the library is not known.
    run mpilite /usr/bin/python3 -c "$code"
    expect_stdout None
    run mpilite /usr/bin/python3 -c "$code # mpi4py OMPI_MCA_pml"
    expect_stdout None
    settings other/mpi4py/MPI.so ''
    PYTHONPATH=other run mpilite /usr/bin/python3 -c "$code # mpi4py"
    expect_stdout None
    settings ./wrapper '#!/bin/bash' 'python3 uses.py'
    chmod +x wrapper
    run mpilite ./wrapper
    expect_stdout "${MTL#*=}"
}

# expect_through 'VARIABLE=VALUE...' WORD...: the same, for a command that ends in `basic`. It names no variable.
expect_through() {
    run mpilite -v "${@:2}" exec env
    expect_status 0
    expect_equal "$(grep -E '^(OMPI_MCA_.tl|UCX_MEM_EVENTS)=' "$OUT" | LC_ALL=C sort | xargs)" "$1"
}

# expect_behind 'VARIABLE=VALUE...' LINE...: for the wrapper script bin/wrapper with those lines, beside bin/app.
expect_behind() {
    settings bin/wrapper "${@:2}"
    chmod +x bin/wrapper
    expect_through "$1" bin/wrapper
}

test_fast_start_behind_wrappers() { # nodes=1
    local all="$BTL $MTL $UCX" line
    use_mpi ompi5
    expect_through "$all" env A=1 nice -n 1 timeout 20 "$MPI/basic"
    expect_through "$all" sh -c 'exec "$0" "$@"' "$MPI/basic"
    settings ./passes '#!/usr/bin/env bash' '# OMPI_COMM_WORLD_RANK; source of this' 'ulimit -c 0' '"$@"'
    expect_through "$all" bash passes "$MPI/basic"
    mkdir bin
    ln -s "$MPI/basic" bin/app
    expect_behind "$all" '#!/bin/sh' 'export OMP_NUM_THREADS=1' 'exec "$(dirname "$0")/app" "$@"'
    expect_behind "$all" 'if true; then cd . && bash passes bin/app "$@"; fi'
    PATH=$PWD/bin:$PATH expect_behind "$all" '#!/bin/bash -e' 'time -p app "$@" 2>errors'
    touch empty
    for line in 'export OMPI_MCA_pml=cm' '. ./empty' 'export LD_LIBRARY_PATH=/none' 'eval "$MORE"'; do
        expect_behind '' '#!/bin/sh' "$line" 'bin/app "$@"'
        expect_match "$ERR" 'fast start holds back: the wrapper has '
    done
    expect_behind '' '#!/bin/sh' 'name=app' 'bin/$name "$@"'
    expect_behind "$UCX" '#!/bin/sh' "bin/app \"\$@\" || $STAGE/mpi/ompi4/basic"
    expect_match "$ERR" 'fast start holds back: both .* may be loaded'
    # It starts itself, and that is read only once.
    expect_behind "$all" '#!/bin/sh' '[ "$AGAIN" ] || AGAIN=1 exec bin/wrapper "$@"' 'bin/app "$@"'
    run mpilite --timeout 40 -np 2 bin/wrapper allreduce
    expect_success
    expect_allreduce 2 2
}

# TensorBoard listens on port 6006, which is also that of X server 6.
test_start_beside_a_server_on_the_port_of_an_x_server() { # nodes=1
    use_mpi mpich4
    matches '/usr/lib/*/hwloc/hwloc_gl.so'
    start python3 -c 'import socket, time; s = socket.create_server(("127.0.0.1", 6006)); print("up", flush=True); time.sleep(600)'
    wait_for 10 has_lines 1 up "$JOB_OUT"
    run mpilite --timeout 20 -np 2 "$MPI/basic" allreduce
    expect_success
    expect_allreduce 2 2
    HWLOC_PLUGINS_BLACKLIST=mine run mpilite printenv HWLOC_PLUGINS_BLACKLIST
    expect_stdout mine
    kill "$PID"
    finish
}

# What the library says that it uses, without pids, addresses and times.
transports() {
    cat "$OUT" "$ERR" | grep -Eo 'Using [a-z]+ btl for send|component [a-z0-9]+ selected|libfabric provider: .*|(tag|rma|am)\([a-z].*' |
        sort -u
}

test_the_same_transports_carry_every_kind_of_call() { # each=mpich4,mpich5,mvapich,intel,ompi4,ompi5
    local without
    use_mpi "$1"
    export OMPI_MCA_btl_base_verbose=10 OMPI_MCA_pml_base_verbose=10 UCX_LOG_LEVEL=info I_MPI_DEBUG=1
    allow_one_sided "$1"
    run_mpi "$1" 3 --no-fast-start -host n1:2,n2 "$MPI/traffic" kinds slow
    without=$(transports)
    [[ $without == *tcp* ]] || fail 'the library names no transport'
    run_mpi "$1" 3 -v -host n1:2,n2 "$MPI/traffic" kinds fast
    expect_match "$ERR" "n"{1,2}": fast start sets $HWLOC ."
    expect_match "$OUT" '^rank '{0,1,2}' ok$'
    expect_equal "$(transports)" "$without"
}

test_openshmem() { # each=ompi4,ompi5
    use_mpi "$1"
    # Otherwise Debian's crashes as it exits, under its own launcher too.
    [[ $1 != ompi4 ]] || export OMPI_MCA_memory=^patcher
    run mpilite -v -host n1,n2 "$MPI/shmem"
    expect_status 0
    expect_stdout_unordered 'pe 0 got 1' 'pe 1 got 0'
    expect_match "$ERR" "n1: fast start sets $HWLOC ."
}
