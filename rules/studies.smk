# Each file in config/studies/ is a target. Its variants share the subject's frames, landmarks, masks and cameras.

from splatar.settings.studies import read_study, study_files

VARIANTS = SUBJECT / "variants"
VARIANT = VARIANTS / "{variant}"

with plain_errors():
    STUDIES = {study: read_study(path) for study, path in study_files().items()}

for variants in STUDIES.values():
    for variant in variants:
        add_variant(variant.key, variant.changes)

on_request("compare")


use rule fit as variant_fit with:
    output:
        out=directory(VARIANT / "fit"),
    log:
        LOGS / "fit.{variant}.log",
    benchmark:
        BENCHMARKS / "fit.{variant}.tsv"


use rule train as variant_train with:
    input:
        **inputs_of(rules.train, fit=own_or_shared("fit", VARIANT / "fit", WORK / "fit")),
    output:
        avatar=VARIANT / "avatar.safetensors",
        motion=VARIANT / "motion.npz",
        cameras=VARIANT / "cameras.json",
        history=VARIANT / "training.json",
    log:
        LOGS / "train.{variant}.log",
    benchmark:
        BENCHMARKS / "train.{variant}.tsv"
    params:
        checkpoint=beside_avatar("checkpoint.safetensors"),


use rule evaluate as variant_evaluate with:
    input:
        **inputs_of(
            rules.evaluate,
            avatar=VARIANT / "avatar.safetensors",
            motion=VARIANT / "motion.npz",
            cameras=VARIANT / "cameras.json",
        ),
    output:
        out=directory(VARIANT / "eval"),
    log:
        LOGS / "evaluate.{variant}.log",
    benchmark:
        BENCHMARKS / "evaluate.{variant}.tsv"


rule compare:
    """Put the scores and pictures of a study's variants side by side."""
    input:
        evaluations=of_variants(STUDIES, VARIANT / "eval"),
        study=study_file,
        recipe=recipe("compare"),
    output:
        out=directory(SUBJECT / "studies" / "{study}"),
    log:
        LOGS / "compare.{study}.log",
    benchmark:
        BENCHMARKS / "compare.{study}.tsv"
    wildcard_constraints:
        study="|".join(STUDIES),
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=growing(3000),
        runtime=growing(30),
    params:
        variants=str(VARIANTS),
    shell:
        "splatar compare --study={input.study:q} --variants={params.variants:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"


for study in STUDIES:

    rule:
        name:
            study
        input:
            for_subjects(SUBJECT / "studies" / study),
        localrule: True
