rule report:
    """Gather overlays, renders, scores, curves and timings on one page."""
    input:
        frames=WORK / "frames",
        landmarks=WORK / "landmarks",
        masks=WORK / "masks",
        fit=WORK / "fit",
        avatar=SUBJECT / "avatar.safetensors",
        history=WORK / "training.json",
        evaluation=SUBJECT / "eval",
        caricature=if_run("caricature", SUBJECT / "caricature"),
        benchmark=earlier_benchmarks,
        recipe=recipe("report"),
    output:
        out=report(
            SUBJECT / "report.html",
            caption="../workflow/report/subject.rst",
            category="Subjects",
            labels=subject_label,
        ),
    log:
        LOGS / "report.log",
    benchmark:
        BENCHMARKS / "report.tsv"
    conda:
        ENVIRONMENT
    threads: 4
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    params:
        name=subject_name,
        caricature=option("caricature"),
        benchmarks=option("benchmark"),
    shell:
        "splatar report --frames={input.frames:q} --landmarks={input.landmarks:q} --masks={input.masks:q}"
        " --fit={input.fit:q} --avatar={input.avatar:q} --history={input.history:q}"
        " --evaluation={input.evaluation:q} --name={params.name:q} {params.benchmarks:q} --out={output.out:q}"
        " {params.caricature:q} --config={input.recipe:q} --threads={threads} --job-log={log:q}"
