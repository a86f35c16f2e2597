rule download:
    """Fetch what a stage needs into the user's cache, just before it runs, so that its node needs no network."""
    input:
        recipe=download_recipe,
    output:
        temp(touch(WORK / "downloads" / "{stage}")),
    log:
        LOGS / "download.{stage}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=120,
    params:
        function=download_function,
    shell:
        "python_module splatar.cli.pipeline.download {params.function} {input.recipe:q} {log:q}"
