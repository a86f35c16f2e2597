rule masks:
    """Cut the person out."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        cameras=WORK / "cameras.json",
        sam=if_run("sam", WORK / "sam"),
        recipe=recipe("masks"),
    output:
        out=directory(WORK / "masks"),
    log:
        LOGS / "masks.log",
    benchmark:
        BENCHMARKS / "masks.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        sam=option("sam"),
    shell:
        "splatar masks --frames={input.frames:q} --landmarks={input.landmarks:q} --cameras={input.cameras:q}"
        " {params.sam:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
