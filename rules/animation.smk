include: "outputs.smk"


rule animation:
    """Render one of the animations that the settings list."""
    input:
        avatar=avatar_source,
        driver=animation_driver,
        face_driver=animation_face_driver,
        recipe=animation_recipe,
    output:
        out=update(SUBJECT / "animations" / "{name}.{suffix}"),
    log:
        LOGS / "animation.{name}.{suffix}.log",
    benchmark:
        BENCHMARKS / "animation.{name}.{suffix}.tsv"
    wildcard_constraints:
        name=r"[\w-]+",
        suffix="mp4|mov|webm|mkv",
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
        gpu=gpu(),
    params:
        avatar=avatar_file,
        driver=option("driver"),
        face_driver=option("face_driver"),
    shell:
        "take_gpu {resources.gpu};"
        " splatar animation --avatar={params.avatar:q} {params.driver:q} {params.face_driver:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
