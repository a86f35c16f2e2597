from splatar.cli.pipeline.subjects import SUMMARY_CSV, SUMMARY_HTML
from splatar.cli.pipeline.summary import summarise, summary_stamp


rule summary:
    """Put the subjects' scores in one table. If a subject fails, `onerror` writes it instead."""
    input:
        for_subjects(SUBJECT / "eval"),
    output:
        csv=report(PLAN.results / SUMMARY_CSV, caption="../workflow/report/summary.rst", category="Summary"),
        html=report(PLAN.results / SUMMARY_HTML, caption="../workflow/report/summary.rst", category="Summary"),
        stamp=touch(summary_stamp(PLAN)),
    log:
        PLAN.results / ".snakemake" / "summary.log",
    localrule: True
    threads: 1
    resources:
        mem_mb=500,
        runtime=5,
    run:
        summarise(PLAN)
