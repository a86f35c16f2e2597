rule turntable:
    """Render the avatar from all sides."""
    input:
        avatar=SUBJECT / "avatar.safetensors",
        recipe=recipe("turntable"),
    output:
        out=SUBJECT / "turntable.mp4",
    log:
        LOGS / "turntable.log",
    benchmark:
        BENCHMARKS / "turntable.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
        gpu=gpu(),
    shell:
        "take_gpu {resources.gpu};"
        " splatar turntable --avatar={input.avatar:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
