"""What the Snakefile and the commands share: stages, subjects, recipes and the cache."""
