"""The files that a run needs and splatar cannot fetch. It imports nothing heavy."""

from splatar.body.files import Missing, missing_model_files
from splatar.perceive.regressors.checkouts import missing_for
from splatar.settings.root import Settings


def missing_files(settings: Settings) -> list[Missing]:
    """All of them, each with where to get it. `splatar.body.files.refuse_without` makes one error of the list."""
    regressors = settings.regressors
    chosen = [name for name in (regressors.body, regressors.face) if name != "none"]
    return missing_model_files(settings.body) + [item for name in chosen for item in missing_for(regressors, name)]
