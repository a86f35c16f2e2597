# Helpers for rules that run a stage again under a variant's settings.


def inputs_of(original, **changes):
    return dict(original.input.items()) | changes


def own_or_shared(stage, own, shared):
    """An input that is the subject's `shared` path, unless the variant changes that stage's settings."""

    def choose(wildcards):
        same = PLAN.recipe(wildcards.subject, stage, wildcards.variant) == PLAN.recipe(wildcards.subject, stage)
        return str(shared if same else own).format_map(wildcards)

    return choose


def beside_avatar(name):
    return lambda wildcards, output: os.path.join(os.path.dirname(output.avatar), name)


def of_variants(studies, path):
    return lambda wildcards: expand(
        str(path), subject=wildcards.subject, variant=[variant.key for variant in studies[wildcards.study]]
    )


def study_file(wildcards):
    return study_files()[wildcards.study]
