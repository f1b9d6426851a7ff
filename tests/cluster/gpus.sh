# shellcheck shell=bash disable=SC2016 # for the nodes' shells
# GPUs as their drivers show them in /proc, /sys and /dev. The drivers are only pretended.
# shellcheck source=tests/lib/hardware.sh
source "$SOURCE/tests/lib/hardware.sh"

# nvidia_driver COUNT: on n1. The last GPU is one that the driver was told to exclude.
nvidia_driver() {
    AS=root on n1 bash -ec 'mount -n -t tmpfs tmpfs /proc/driver
        for ((i = 0; i <= $0; i++)); do
            printf "GPU UUID: \t GPU-000$i-aaaa\nDevice Minor: \t $i\nGPU Excluded:\t %s\n" $( ((i < $0)) && echo No || echo Yes) |
                install -Dm 644 /dev/stdin "/proc/driver/nvidia/gpus/0000:0$i:00.0/information"
        done' "$1"
}

nvidia_cards() {
    AS=root on n1 bash -ec 'mount -n -t tmpfs tmpfs /sys/bus/pci/devices
        for card in /sys/bus/pci/devices/0000:0{1,2}:00.0; do
            mkdir "$card" && echo 0x10de >"$card/vendor" && echo 0x030200 >"$card/class"
        done'
}

amd_driver() {
    pretend n1 /dev/dri
    pretend n1 /sys/class/kfd/kfd/topology/nodes
    AS=root on n1 bash -ec 'for i in 0 1 2 3 4; do
            printf "simd_count $((i ? 416 : 0))\ndrm_render_minor $((127 + i))\n" |
                install -Dm 644 /dev/stdin "/sys/class/kfd/kfd/topology/nodes/$i/properties"
            install -m 666 /dev/null "/dev/dri/renderD$((127 + i))"
        done'
}

# expect_gpus 'VARIABLE=VALUE...' SEEN...: for one rank each, ROCR/HIP/CUDA.
expect_gpus() {
    # shellcheck disable=SC2086 # a list of words
    run env $1 mpilite -host n1:8 -np $(($# - 1)) --gpus-per-rank 1 sh -c \
        'echo $ROCR_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES/$CUDA_VISIBLE_DEVICES'
    expect_success
    expect_stdout_unordered "${@:2}"
}

test_nvidia() { # nodes=1
    nvidia_driver 3
    expect_gpus '' //0 //1 //2
    run mpilite --check --json -host n1
    expect_match "$OUT" '"gpus":3'
    expect_gpus CUDA_VISIBLE_DEVICES=GPU-0002,MIG-1234 //GPU-0002 //MIG-1234
    CUDA_VISIBLE_DEVICES=GPU-0001,GPU-9999 run mpilite -host n1 --gpus-per-rank 1 true
    expect_status 2
    expect_message 'CUDA_VISIBLE_DEVICES names GPU-9999, which this host lacks'
    # As in a container that was given one GPU.
    pretend n1 /dev/nvidia-caps
    AS=root on n1 install -m 666 /dev/null /dev/nvidia1
    run mpilite --check --json -host n1
    expect_match "$OUT" '"gpus":1'
}

test_cards_without_a_driver() { # nodes=1
    run mpilite -host n1 --gpus-per-rank 1 true
    expect_message 'WSL or on a Jetson, name them in CUDA_VISIBLE_DEVICES'
    nvidia_cards
    CUDA_VISIBLE_DEVICES=0 run mpilite -host n1 --gpus-per-rank 1 true
    expect_status 2
    expect_message 'it has 2 NVIDIA cards, but the driver nvidia is not loaded'
    run mpilite --check --json -host n1
    expect_match "$OUT" '"gpus":0'
    expect_message 'n1: warning: .*the driver nvidia is not loaded'
    amd_driver
    expect_gpus '' 0// 1// 2// 3//
}

test_amd() { # nodes=1
    amd_driver
    expect_gpus CUDA_VISIBLE_DEVICES=2,3 2//0 3//0
    expect_gpus 'ROCR_VISIBLE_DEVICES=1,3 CUDA_VISIBLE_DEVICES=1' 3//0
    expect_gpus 'ROCR_VISIBLE_DEVICES=1,3 HIP_VISIBLE_DEVICES=1,0' 1,3/1/ 1,3/0/
}

# The reference is torchrun itself.
test_variables_of_torchrun() { # nodes=1 limit=120
    run /usr/bin/python3 -m torch.distributed.run --nproc_per_node 2 --max_restarts 0 --log_dir logs --redirects 1 --tee 1 --no_python env
    sed 's/^\[default.\]://' "$OUT" | grep -E '^(ROLE_|GROUP_|LOCAL_|RANK|WORLD_SIZE|TORCHELASTIC_(RESTART_COUNT|MAX_RESTARTS))' | sort >wanted
    expect_match wanted GROUP_WORLD_SIZE=1 ROLE_RANK=1
    CUDA_VISIBLE_DEVICES=5,6,7 run mpilite --torch --gpus-per-rank 1 -host n1:2 env
    expect_equal "$(grep -Fxf wanted "$OUT" | sort)" "$(<wanted)"
    expect_match "$OUT" '^TORCHELASTIC_RUN_ID=[0-9a-f]{10}$'
    expect_equal "$(grep CUDA_VISIBLE_DEVICES= "$OUT" | xargs)" 'CUDA_VISIBLE_DEVICES=5,6 CUDA_VISIBLE_DEVICES=5,6'
}
