rule train:
    """Train the avatar. With update(), the last finished one stays until the next is whole."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        masks=WORK / "masks",
        fit=WORK / "fit",
        weights=download("train", "splatar.train.lpips.fetch_weights", when=lambda s: s.loss.lpips > 0),
        recipe=recipe("train"),
    output:
        avatar=update(SUBJECT / "avatar.safetensors"),
        motion=update(SUBJECT / "motion.npz"),
        cameras=update(SUBJECT / "cameras.json"),
        history=WORK / "training.json",
    log:
        LOGS / "train.log",
    benchmark:
        BENCHMARKS / "train.tsv"
    conda:
        ENVIRONMENT
    threads: 16
    resources:
        mem_mb=growing(training_memory),
        runtime=growing(240),
        gpu=gpu(),
    params:
        checkpoint=checkpoint_path,
    shell:
        "take_gpu {resources.gpu};"
        " splatar train --frames={input.frames:q} --landmarks={input.landmarks:q} --masks={input.masks:q}"
        " --fit={input.fit:q} --checkpoint={params.checkpoint:q} --out-avatar={output.avatar:q}"
        " --out-motion={output.motion:q} --out-cameras={output.cameras:q} --out-history={output.history:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
