# Each of these stages runs its network in the environment of its own name under envs/, with or without `--sdm conda`.

run_if("deca", lambda settings: settings.regressors.face == "deca")
run_if("hand4whole", lambda settings: settings.regressors.body == "hand4whole")


rule deca:
    """Guess each frame's face with DECA."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        environment=download("deca", "splatar.cli.pipeline.regressors.build_environments"),
        recipe=recipe("deca"),
    output:
        out=WORK / "deca.npz",
    log:
        LOGS / "deca.log",
    benchmark:
        BENCHMARKS / "deca.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
        gpu=gpu(),
    shell:
        "take_gpu {resources.gpu};"
        " splatar deca --frames={input.frames:q} --landmarks={input.landmarks:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"


rule hand4whole:
    """Guess each frame's pose with Hand4Whole."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        environment=download("hand4whole", "splatar.cli.pipeline.regressors.build_environments"),
        recipe=recipe("hand4whole"),
    output:
        out=WORK / "hand4whole.npz",
    log:
        LOGS / "hand4whole.log",
    benchmark:
        BENCHMARKS / "hand4whole.tsv"
    conda:
        ENVIRONMENT
    threads: 8
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
        gpu=gpu(),
    shell:
        "take_gpu {resources.gpu};"
        " splatar hand4whole --frames={input.frames:q} --landmarks={input.landmarks:q} --out={output.out:q}"
        " --config={input.recipe:q} --threads={threads} --job-log={log:q}"
