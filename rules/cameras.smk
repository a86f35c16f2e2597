rule cameras:
    """Find out whether the camera moves, and recover its path."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        recipe=recipe("cameras"),
    output:
        out=WORK / "cameras.json",
    log:
        LOGS / "cameras.log",
    benchmark:
        BENCHMARKS / "cameras.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(3000),
        runtime=growing(30),
    shell:
        "splatar cameras --frames={input.frames:q} --landmarks={input.landmarks:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
