# The shell functions of the rules. rules/common.smk sources this file with a Python, then this machine's GPUs.
export SPLATAR_PARENT=$PPID
splatar_python=$1
splatar_gpus=("${@:2}")

# These need no activated environment, and `exec` lets the stage notice Snakemake's death.
python_module() { exec "$splatar_python" -P -m "$@"; }
splatar() { python_module splatar "$@"; }

# Snakemake counts GPUs, but does not say which is free. The lock on descriptor 9 ends with the job, however it ends.
take_gpu() {
    [ "$1" -gt 0 ] && [ ${#splatar_gpus[@]} -gt 0 ] || return 0
    local gpu folder=$SPLATAR_CACHE/gpus/$HOSTNAME
    mkdir -p "$folder"
    while kill -0 $PPID; do
        for gpu in "${splatar_gpus[@]}"; do
            exec 9>> "$folder/${gpu//\//-}"
            if flock --nonblock 9; then
                export CUDA_VISIBLE_DEVICES=$gpu
                return
            fi
        done
        sleep 1
    done
    exit 1
}
