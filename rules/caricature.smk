from splatar.settings.caricature import ABLATIONS

ABLATED = SUBJECT / "variants" / "{variant}"

run_if("caricature", lambda settings: settings.caricature.enabled)
run_if("caricature_eval", lambda settings: settings.caricature.enabled)
on_request("caricature_compare")
for name, changes in ABLATIONS.items():
    add_variant(f"caricature-{name}", {"caricature": changes})


rule caricature:
    """Exaggerate the head, and retrain its splats on real and warped frames."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        masks=WORK / "masks",
        fit=WORK / "fit",
        avatar=SUBJECT / "avatar.safetensors",
        motion=SUBJECT / "motion.npz",
        cameras=SUBJECT / "cameras.json",
        history=WORK / "training.json",
        recipe=recipe("caricature"),
    output:
        out=update(directory(SUBJECT / "caricature")),
    log:
        LOGS / "caricature.log",
    benchmark:
        BENCHMARKS / "caricature.tsv"
    conda:
        ENVIRONMENT
    threads: 16
    resources:
        mem_mb=growing(3000),
        runtime=growing(60),
        gpu=gpu(),
    shell:
        "take_gpu {resources.gpu};"
        " splatar caricature --frames={input.frames:q} --landmarks={input.landmarks:q} --masks={input.masks:q}"
        " --fit={input.fit:q} --avatar={input.avatar:q} --motion={input.motion:q} --cameras={input.cameras:q}"
        " --history={input.history:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"


rule caricature_eval:
    """Score the caricature on the held-out frames, beside the ordinary avatar under the same deformation."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        masks=WORK / "masks",
        avatar=SUBJECT / "avatar.safetensors",
        cameras=SUBJECT / "cameras.json",
        evaluation=SUBJECT / "eval",
        caricature=SUBJECT / "caricature",
        weights=download(
            "caricature_eval",
            "splatar.evaluate.caricature.semantic.Critics",
            when=lambda settings: settings.caricature_eval.clip or settings.caricature_eval.dino,
        ),
        recipe=recipe("caricature_eval"),
    output:
        out=SUBJECT / "caricature.json",
    log:
        LOGS / "caricature_eval.log",
    benchmark:
        BENCHMARKS / "caricature_eval.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(lambda settings: 12000 if settings.caricature_eval.diffusion else 3000),
        runtime=growing(60),
        gpu=gpu(lambda settings: settings.caricature_eval.diffusion is not None),
    shell:
        "take_gpu {resources.gpu};"
        " splatar caricature_eval --frames={input.frames:q} --landmarks={input.landmarks:q} --masks={input.masks:q}"
        " --avatar={input.avatar:q} --cameras={input.cameras:q} --evaluation={input.evaluation:q}"
        " --caricature={input.caricature:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"


use rule caricature as ablated_caricature with:
    output:
        out=directory(ABLATED / "caricature"),
    log:
        LOGS / "caricature.{variant}.log",
    benchmark:
        BENCHMARKS / "caricature.{variant}.tsv"


use rule caricature_eval as ablated_caricature_eval with:
    input:
        **inputs_of(rules.caricature_eval, caricature=ABLATED / "caricature"),
    output:
        out=ABLATED / "caricature.json",
    log:
        LOGS / "caricature_eval.{variant}.log",
    benchmark:
        BENCHMARKS / "caricature_eval.{variant}.tsv"


rule caricature_compare:
    """Put the ablations' scores and portraits side by side."""
    input:
        scores=expand(
            str(ABLATED / "caricature.json"), variant=[f"caricature-{name}" for name in ABLATIONS], allow_missing=True
        ),
        recipe=recipe("caricature_compare"),
    output:
        out=directory(SUBJECT / "studies" / "caricature"),
    log:
        LOGS / "caricature_compare.log",
    benchmark:
        BENCHMARKS / "caricature_compare.tsv"
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=growing(3000),
        runtime=growing(30),
    params:
        variants=lambda wildcards, input: os.path.dirname(os.path.dirname(input.scores[0])),
    shell:
        "splatar caricature_compare --variants={params.variants:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"


rule caricature_ablations:
    input:
        for_subjects(SUBJECT / "studies" / "caricature"),
    localrule: True
