rule evaluate:
    """Render and score the held-out frames."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        masks=WORK / "masks",
        avatar=SUBJECT / "avatar.safetensors",
        motion=SUBJECT / "motion.npz",
        cameras=SUBJECT / "cameras.json",
        weights=download(
            "evaluate", "splatar.evaluate.paper_scores.perceptual_networks", when=lambda s: s.eval.lpips != "none"
        ),
        recipe=recipe("evaluate"),
    output:
        out=directory(SUBJECT / "eval"),
    log:
        LOGS / "evaluate.log",
    benchmark:
        BENCHMARKS / "evaluate.tsv"
    conda:
        ENVIRONMENT
    threads: 16
    resources:
        mem_mb=growing(3000),
        runtime=growing(60),
        gpu=gpu(),
    shell:
        "take_gpu {resources.gpu};"
        " splatar evaluate --frames={input.frames:q} --landmarks={input.landmarks:q} --masks={input.masks:q}"
        " --avatar={input.avatar:q} --motion={input.motion:q} --cameras={input.cameras:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
