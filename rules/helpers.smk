# What the rules declare themselves with, and what the default target is.

import os

from splatar.cli.pipeline.digests import short_digest
from splatar.cli.pipeline.inventory import has_gaps
from splatar.cli.pipeline.plan import driver_key
from splatar.cli.pipeline.stages import STAGES
from splatar.settings.layers import as_layer

CONDITIONS = {}  # stage: the function of a subject's settings that says whether it runs
DOWNLOADS = {}  # stage: the function that fetches what it needs
EXTRA_OUTPUTS = []


wildcard_constraints:
    subject="[^/]+",
    stage="|".join(STAGES),
    variant=r"[\w-]+",


def settings_of(wildcards):
    return PLAN.settings(wildcards.subject, wildcards.get("variant"))


def run_if(stage, condition):
    """Declare that a stage runs only for subjects whose settings meet the condition."""
    CONDITIONS[stage] = condition


def on_request(stage):
    """Declare that a stage runs only when a target asks for its output."""
    run_if(stage, lambda settings: False)


def also_make(function):
    """Add to the default target what `function` lists for a subject's settings: paths in the subject's folder."""
    EXTRA_OUTPUTS.append(function)


def stages_of(subject):
    settings, until, stages = PLAN.settings(subject), PLAN.subjects[subject].until, list(STAGES)
    stages = stages[: stages.index(until) + 1] if until else stages
    return [stage for stage in stages if workflow.is_rule(stage) and CONDITIONS.get(stage, bool)(settings)]


def if_run(stage, path):
    """An input that is `path` if the stage runs for this subject, and otherwise nothing."""
    return lambda wildcards: str(path).format_map(wildcards) if stage in stages_of(wildcards.subject) else []


def option(name):
    """A param that is `--NAME=PATH` for each path of the input `name`, which may have none."""

    def options(wildcards, input):
        paths = input[name]
        return [f"--{name.replace('_', '-')}={path}" for path in ([paths] if isinstance(paths, str) else paths)]

    return options


def for_subjects(path, **wildcards):
    return expand(str(path), subject=PLAN.avatars(), **wildcards)


def add_variant(name, changes):
    """Name a change of settings, such as {"train.steps": 10}, that applies wherever {variant} is that name."""
    PLAN.variants[name] = as_layer(changes)


def recipe_path(subject, stage, variant=None):
    key = short_digest(PLAN.recipe(subject, stage, variant))
    return str(WORK / "recipes" / (f"{stage}.{variant}" if variant else stage) / f"{key}.yaml").format(subject=subject)


def recipe(stage):
    return lambda wildcards: recipe_path(wildcards.subject, stage, wildcards.get("variant"))


def recipe_text(wildcards):
    return PLAN.recipe(wildcards.subject, *wildcards.label.split("."))


def download(stage, function, when=bool):
    """An input that has `function`, a dotted name, called first on the machine that runs Snakemake."""
    DOWNLOADS[stage] = function
    note = str(WORK / "downloads" / stage)
    return lambda wildcards: note.format_map(wildcards) if when(settings_of(wildcards)) else []


def download_recipe(wildcards):
    return recipe_path(wildcards.subject, wildcards.stage)


def download_function(wildcards):
    return DOWNLOADS[wildcards.stage]


def growing(amount):
    """A resource that doubles on each retry. `amount` is a number, or a function of the subject's settings."""
    return lambda wildcards, attempt: (amount(settings_of(wildcards)) if callable(amount) else amount) << attempt - 1


def gpu(when=bool):
    """The `gpu` resource of a stage that can use one, under the settings that meet `when`."""

    def count(wildcards):
        settings = settings_of(wildcards)
        offered = bool(GPUS) or workflow.non_local_exec  # A cluster without GPUs is for `device: cpu` to declare.
        return int(when(settings) and (settings.device == "cuda" or (settings.device == "auto" and offered)))

    return count


def driver_work(video):
    """The work folder of a driving video, which the plan takes as far as the fit."""
    return PLAN.results / driver_key(video) / "work"


def subject_video(wildcards):
    return PLAN.subjects[wildcards.subject].source


def subject_name(wildcards):
    return PLAN.subjects[wildcards.subject].name


def subject_label(wildcards):
    return {"subject": subject_name(wildcards)}


def training_memory(settings):
    """Megabytes: the program and the splats, and five bytes for each pixel of 16:9 frames that the person fills."""
    side, scene = settings.frames.max_side, settings.scene
    pixels = side**2 + scene.enabled * min(scene.max_side, side) ** 2
    return 2500 + (5 * settings.train.max_frames * pixels * 9 // 16 + scene.enabled * 2000 * scene.max_splats) // 10**6


def checkpoint_path(wildcards):
    """Not an output, which Snakemake would delete just when it is needed."""
    return str(WORK / "checkpoint.safetensors").format(subject=wildcards.subject)


def earlier_benchmarks(wildcards):
    """The report does not wait for the stages that the table of stages lists after it."""
    stages = stages_of(wildcards.subject)
    stages = stages[: stages.index("report")]
    return expand(str(BENCHMARKS / "{stage}.tsv"), subject=wildcards.subject, stage=stages)


def every_output(wildcards):
    """Snakemake remakes a missing file only if something asks for it, even though older results stand after it."""
    wanted = list(rules.summary.output) if PLAN.has_summary() else []
    for subject in PLAN.subjects:
        for stage in stages_of(subject):
            outputs = [str(path).format(subject=subject) for path in getattr(rules, stage).output]
            wanted += [*outputs, recipe_path(subject, stage)]
            if os.path.exists(outputs[0]) and has_gaps(PLAN.folder(subject), stage):
                workflow.dag.forcefiles.add(outputs[0])
        if not PLAN.subjects[subject].until:
            paths = [path for function in EXTRA_OUTPUTS for path in function(PLAN.settings(subject))]
            wanted += [str(PLAN.results / subject / path) for path in paths]
    return wanted
