rule fit:
    """Fit the body model to the landmarks and masks."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        masks=WORK / "masks",
        cameras=WORK / "cameras.json",
        body=WORK / "body.txt",
        hand4whole=if_run("hand4whole", WORK / "hand4whole.npz"),
        deca=if_run("deca", WORK / "deca.npz"),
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
    params:
        hand4whole=option("hand4whole"),
        deca=option("deca"),
    shell:
        "take_gpu {resources.gpu};"
        " splatar fit --frames={input.frames:q} --landmarks={input.landmarks:q} --masks={input.masks:q}"
        " --cameras={input.cameras:q} {params.hand4whole:q} {params.deca:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
