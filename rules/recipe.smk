rule recipe:
    """Write down a stage's settings and source digest, in place of the ones it last ran with."""
    output:
        recipe=WORK / "recipes" / "{label}" / "{key}.yaml",
    log:
        WORK / "recipes" / "{label}" / "{key}.log",
    benchmark:
        WORK / "recipes" / "{label}" / "{key}.tsv"
    wildcard_constraints:
        label=r"[\w.-]+",  # STAGE or STAGE.VARIANT
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=10,
        runtime=1,
    params:
        text=recipe_text,
        folder=subpath(output.recipe, parent=True),
    shell:
        "exec 2> {log:q};"
        " find ./{params.folder:q} -type f ! -name '{wildcards.key}.*' -delete;"
        " printf %s {params.text:q} > {output.recipe:q}.partial; mv -- {output.recipe:q}.partial {output.recipe:q}"
