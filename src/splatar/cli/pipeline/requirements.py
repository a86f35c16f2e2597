"""The files that a run needs and splatar cannot fetch. It imports nothing heavy."""

from splatar.body.files import Missing, missing_model_files
from splatar.perceive.regressors.checkouts import chosen, missing_for
from splatar.perceive.weights import missing_for_estimators
from splatar.settings.root import Settings


def missing_files(settings: Settings) -> list[Missing]:
    """All of them, each with where to get it. `splatar.body.files.refuse_without` makes one error of the list."""
    checkouts = [item for name in chosen(settings.regressors) for item in missing_for(settings.regressors, name)]
    return missing_model_files(settings.body) + checkouts + missing_for_estimators(settings)
