# The animations and exports that the settings list. Each animation is a variant of the section `animation`.

from splatar.cli.drivers import is_video
from splatar.errors import SplatarError


def animation_variant(name):
    return f"animation-{name}"


def listed_outputs(subject_settings):
    base, listed = subject_settings.animation, subject_settings.outputs
    formats = {
        name: (each if "format" in each.model_fields_set else base).format for name, each in listed.animations.items()
    }
    figures = ["avatar", "caricature"] if subject_settings.caricature.enabled else ["avatar"]
    return [
        *(f"animations/{name}.{suffix}" for name, suffix in formats.items()),
        *(f"exports/{figure}.{suffix}" for figure in figures for suffix in listed.exports),
    ]


def animation_of(wildcards):
    return PLAN.settings(wildcards.subject, animation_variant(wildcards.name)).animation


def avatar_source(wildcards):
    """The avatar's file, or the caricature's folder."""
    if wildcards.get("name"):
        animation = animation_of(wildcards)
        exaggerated = animation.caricature or animation.regions
    else:
        exaggerated = wildcards.figure == "caricature"
    return str(PLAN.results / wildcards.subject / ("caricature" if exaggerated else "avatar.safetensors"))


def avatar_file(wildcards, input):
    return input.avatar if input.avatar.endswith(".safetensors") else os.path.join(input.avatar, "avatar.safetensors")


def animation_recipe(wildcards):
    return recipe_path(wildcards.subject, "animation", animation_variant(wildcards.name))


def animation_driver(wildcards):
    animation = animation_of(wildcards)
    if animation.subject:
        return str(PLAN.results / SUBJECT_KEYS[animation.subject] / "motion.npz")
    if animation.motion == "own":
        return str(PLAN.results / wildcards.subject / "motion.npz")
    return str(driver_work(animation.motion) / "fit") if is_video(animation.motion) else []


def animation_face_driver(wildcards):
    face = animation_of(wildcards).face
    return str(driver_work(face) / "fit") if is_video(face) else []


def add_animations(subject):
    for name, changes in PLAN.settings(subject).outputs.animations.items():
        add_variant(animation_variant(name), {"animation": changes.model_dump(mode="json", exclude_unset=True)})
        animation = PLAN.settings(subject, animation_variant(name)).animation
        if animation.subject and animation.subject not in SUBJECT_KEYS:
            raise SplatarError(
                f"The animation {name!r} names the subject {animation.subject!r}, who is not in this run."
            )
        for path in animation.motion, animation.face, animation.camera:
            if isinstance(path, os.PathLike) and not path.exists():
                raise SplatarError(f"The animation {name!r} names {path}, which does not exist.")


SUBJECT_KEYS = {subject.name: key for key, subject in PLAN.subjects.items() if not subject.until}
with plain_errors():
    for key in SUBJECT_KEYS.values():
        add_animations(key)

on_request("animation")
on_request("exports")
also_make(listed_outputs)
