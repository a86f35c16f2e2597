# One machine. `splatar run` uses this profile unless --profile names another; `snakemake` finds it as profiles/default.

# One bad video does not stop the other subjects.
keep-going: true

# A killed run needs no repair: the Snakefile takes a lock that ends with its process.
nolock: true
rerun-incomplete: true

# Settings and sources are input files (see rules/recipe.smk), so params hold only paths, which may move.
rerun-triggers: [mtime, input, code, software-env]

# Snakemake records the inputs' checksums after a failed job too, and would then take the outputs that we keep for new.
max-checksum-file-size: 0

# The default scheduler starts a solver for every choice.
scheduler: greedy

# The table's rule runs in Snakemake's own process, not in a second one that would plan the whole run again.
force-use-threads: true
