include: "outputs.smk"


rule exports:
    """Write the avatar or its caricature for other programs. A mesh and a page carry the video's own motion."""
    input:
        avatar=avatar_source,
        motion=SUBJECT / "motion.npz",
        recipe=recipe("exports"),
    output:
        out=update(SUBJECT / "exports" / "{figure}.{suffix}"),
    log:
        LOGS / "exports.{figure}.{suffix}.log",
    benchmark:
        BENCHMARKS / "exports.{figure}.{suffix}.tsv"
    wildcard_constraints:
        figure="avatar|caricature",
        suffix="ply|spz|glb|html",
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=growing(3000),
        runtime=growing(15),
    params:
        avatar=avatar_file,
    shell:
        "splatar exports --avatar={params.avatar:q} --motion={input.motion:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
