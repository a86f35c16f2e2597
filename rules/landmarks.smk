rule landmarks:
    """Find the body, hands and face."""
    input:
        frames=WORK / "frames",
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
        mem_mb=3000,
        runtime=30,
    shell:
        "splatar landmarks --frames={input.frames:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
