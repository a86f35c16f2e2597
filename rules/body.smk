rule body:
    """Bake the body model into the user's cache, once. It waits for a video with somebody in it."""
    input:
        landmarks=ancient(WORK / "landmarks"),
        recipe=recipe("body"),
    output:
        out=WORK / "body.txt",
    log:
        LOGS / "body.log",
    benchmark:
        BENCHMARKS / "body.tsv"
    localrule: True
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=3000,
        runtime=20,
    shell:
        "splatar body --out={output.out:q}" " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
