# A Slurm cluster with a shared file system. Threads, memory, minutes and GPUs come from the rules.
executor: slurm
jobs: 100
max-threads: 8

# Downloads, the bake and the table run on the machine that you start from.
local-cores: 2
latency-wait: 60

# Slurm requeues a pre-empted job. Snakemake resubmits a failed or cancelled one, with twice the memory and time.
# Either way, training resumes from its checkpoint.
slurm-requeue: true
retries: 2

# On sbatch's command line, the shell would expand what is in the paths.
slurm-pass-command-as-script: true

# For your site, copy this folder and fill in:
# default-resources:
#   slurm_account: my-project
#   slurm_partition: cpu
# set-resources:
#   train: {slurm_partition: gpu, gpu_model: h100}

# As in ../local.
keep-going: true
nolock: true
rerun-incomplete: true
rerun-triggers: [mtime, input, code, software-env]
max-checksum-file-size: 0
scheduler: greedy
force-use-threads: true
