"""The files that a run needs and splatar cannot fetch. It imports nothing heavy."""

from collections.abc import Collection

from splatar.body.files import Missing, missing_model_files
from splatar.formats.supplied import FIRST_FACES, FIRST_POSES, POSES
from splatar.perceive.regressors.checkouts import missing_from_checkout
from splatar.settings.root import Settings


def regressors_to_run(settings: Settings, supplied: Collection[str] = ()) -> list[str]:
    """Those that the settings choose, less those whose work the subject's dataset has `supplied`."""
    body, face = settings.regressors.body, settings.regressors.face
    done = {body: POSES in supplied or FIRST_POSES in supplied, face: FIRST_FACES in supplied}
    return [name for name in (body, face) if name != "none" and not done[name]]


def missing_files(settings: Settings, supplied: Collection[str] = ()) -> list[Missing]:
    """All of them, each with where to get it. `splatar.body.files.refuse_without` makes one error of the list."""
    checkouts = (missing_from_checkout(settings.regressors, name) for name in regressors_to_run(settings, supplied))
    return missing_model_files(settings.body) + [item for missing in checkouts for item in missing]
