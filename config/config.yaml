# Settings for `snakemake` in this checkout, laid over the preset. docs/configuration.md lists them all.
# `splatar run` reads this file only if you pass it with --config.
# yaml-language-server: $schema=../workflow/schemas/config.schema.json

preset: standard

# subject:
#   height: 1.75
# train:
#   steps: 20000
