rule fit:
    """Fit the body model to the landmarks and masks."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        masks=WORK / "masks",
        cameras=WORK / "cameras.json",
        body=WORK / "body.txt",
        recipe=recipe("fit"),
    output:
        out=directory(WORK / "fit"),
    log:
        LOGS / "fit.log",
    benchmark:
        BENCHMARKS / "fit.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(3000),
        runtime=growing(60),
        gpu=gpu(),
    shell:
        "take_gpu {resources.gpu};"
        " splatar fit --frames={input.frames:q} --landmarks={input.landmarks:q} --masks={input.masks:q}"
        " --cameras={input.cameras:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
