# A workstation with one or several GPUs, working through a batch. The Snakefile counts the GPUs, and gives each job one.

# No job takes all the cores, so other subjects are prepared, and other GPUs are fed, while one trains.
max-threads: 4

# A job that another program pushed out of the GPU's memory gets a second try; training resumes from its checkpoint.
retries: 1

# As in ../local.
keep-going: true
nolock: true
rerun-incomplete: true
rerun-triggers: [mtime, input, code, software-env]
max-checksum-file-size: 0
scheduler: greedy
force-use-threads: true
