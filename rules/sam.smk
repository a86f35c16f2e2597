run_if("sam", lambda settings: settings.masks.estimator == "sam")


rule sam:
    """Segment Anything, prompted from the landmarks."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        weights=download("sam", "splatar.perceive.weights.sam_folder"),
        recipe=recipe("sam"),
    output:
        out=directory(WORK / "sam"),
    log:
        LOGS / "sam.log",
    benchmark:
        BENCHMARKS / "sam.tsv"
    conda:
        ENVIRONMENT
    threads: 16
    resources:
        mem_mb=growing(8000),
        runtime=growing(120),
        gpu=gpu(),
    shell:
        "take_gpu {resources.gpu}; splatar sam --frames={input.frames:q} --landmarks={input.landmarks:q}"
        " --out={output.out:q} --config={input.recipe:q} --threads={threads} --job-log={log:q}"
