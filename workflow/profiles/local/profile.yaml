# One machine. `splatar run` always uses this profile; `snakemake` finds it through profiles/default.

# One bad video does not stop the other subjects.
keep-going: true

# A killed run needs no repair: the Snakefile takes a lock that ends with its process.
nolock: true
rerun-incomplete: true

# Settings and sources are input files (see rules/recipe.smk), so neither params nor input lists need watching.
rerun-triggers: [mtime, code, software-env]

# The default scheduler starts a solver for every choice.
scheduler: greedy
