rule frames:
    """Decode the video. It is known by its content, in the recipe: Snakemake would go by its date alone."""
    input:
        recipe=recipe("frames"),
    output:
        out=directory(WORK / "frames"),
    log:
        LOGS / "frames.log",
    benchmark:
        BENCHMARKS / "frames.tsv"
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=growing(1500),
        runtime=growing(15),
    params:
        video=subject_video,
    shell:
        "splatar frames --video={params.video:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
