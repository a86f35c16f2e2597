rule landmarks:
    """Find the body, hands and face."""
    input:
        frames=WORK / "frames",
        keypoints=if_run("keypoints", WORK / "keypoints.npy"),
        recipe=recipe("landmarks"),
    output:
        out=directory(WORK / "landmarks"),
    log:
        LOGS / "landmarks.log",
    benchmark:
        BENCHMARKS / "landmarks.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(3000),
        runtime=growing(30),
    params:
        keypoints=option("keypoints"),
    shell:
        "splatar landmarks --frames={input.frames:q} {params.keypoints:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
