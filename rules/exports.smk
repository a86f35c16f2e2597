include: "outputs.smk"


rule exports:
    """Write the avatar for other programs. A mesh and a page carry the video's own motion."""
    input:
        avatar=avatar_source,
        motion=SUBJECT / "motion.npz",
        recipe=recipe("exports"),
    output:
        out=update(SUBJECT / "exports" / "avatar.{suffix}"),
    log:
        LOGS / "exports.{suffix}.log",
    benchmark:
        BENCHMARKS / "exports.{suffix}.tsv"
    wildcard_constraints:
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
