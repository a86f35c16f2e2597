"""What each regressor's checkout must hold. It imports nothing heavy."""

from pathlib import Path

from splatar.body.files import CORRESPONDENCES, FLAME_SITE, SMPLX_SITE, Missing
from splatar.settings.body import RegressorSettings, models_folder

_DECA, _HAND4WHOLE = "https://github.com/yfeng95/DECA", "https://github.com/mks0601/Hand4Whole_RELEASE"
_MODELS = "common/utils/human_model_files"
_GENDERS = ("NEUTRAL", "MALE", "FEMALE")
_NEEDS = {
    "deca": {
        "decalib/deca.py": f"a clone of {_DECA}",
        "data/deca_model.tar": f"the trained model that {_DECA} links to",
    },
    "hand4whole": {
        "main/model.py": f"a clone of {_HAND4WHOLE}",
        "demo/snapshot_6.pth.tar": f"the pre-trained model that {_HAND4WHOLE} links to",
        **{f"{_MODELS}/smplx/SMPLX_{gender}.npz": f"'SMPL-X v1.1' at {SMPLX_SITE}" for gender in _GENDERS},
        f"{_MODELS}/smplx/SMPLX_to_J14.pkl": "it from https://github.com/vchoutas/expose",
        f"{_MODELS}/smplx/MANO_SMPLX_vertex_ids.pkl": CORRESPONDENCES,
        f"{_MODELS}/smplx/SMPL-X__FLAME_vertex_ids.npy": CORRESPONDENCES,
        **{f"{_MODELS}/smpl/SMPL_{gender}.pkl": "SMPL at https://smpl.is.tue.mpg.de" for gender in _GENDERS},
    },
}
_NEEDS["deca"]["data/generic_model.pkl"] = f"'FLAME 2020' at {FLAME_SITE}"
_FOLDERS = {"deca": "DECA", "hand4whole": "Hand4Whole_RELEASE"}


def checkout(regressors: RegressorSettings, name: str) -> Path:
    return (getattr(regressors, name) or models_folder() / _FOLDERS[name]).expanduser().absolute()


def missing_for(regressors: RegressorSettings, name: str) -> list[Missing]:
    folder = checkout(regressors, name)
    return [Missing(file, folder, source) for file, source in _NEEDS[name].items() if not (folder / file).is_file()]
