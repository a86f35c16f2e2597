"""What each regressor needs before it can run. It imports nothing heavy."""

import shutil
from pathlib import Path

from splatar.body.files import CORRESPONDENCES, SMPLX_SITE, Missing
from splatar.settings.body import RegressorSettings, models_folder

WEIGHTS = {"deca": "data/deca_model.tar", "hand4whole": "demo/snapshot_6.pth.tar"}
_SITES = {"deca": "https://github.com/yfeng95/DECA", "hand4whole": "https://github.com/mks0601/Hand4Whole_RELEASE"}
_MODELS = "common/utils/human_model_files/smplx"
_NEEDS = {
    "deca": {"decalib/models/encoders.py": f"a clone of {_SITES['deca']}"},
    "hand4whole": {
        "main/model.py": f"a clone of {_SITES['hand4whole']}",
        **{
            f"{_MODELS}/SMPLX_{gender}.npz": f"'SMPL-X v1.1' at {SMPLX_SITE}"
            for gender in ("NEUTRAL", "MALE", "FEMALE")
        },
        f"{_MODELS}/SMPLX_to_J14.pkl": "it from https://github.com/vchoutas/expose",
        f"{_MODELS}/MANO_SMPLX_vertex_ids.pkl": CORRESPONDENCES,
        f"{_MODELS}/SMPL-X__FLAME_vertex_ids.npy": CORRESPONDENCES,
    },
}


def chosen(regressors: RegressorSettings) -> list[str]:
    return [name for name in (regressors.body, regressors.face) if name != "none"]


def checkout(regressors: RegressorSettings, name: str) -> Path:
    return (getattr(regressors, name) or models_folder() / Path(_SITES[name]).name).expanduser().absolute()


def conda() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def missing_for(regressors: RegressorSettings, name: str) -> list[Missing]:
    folder, python = checkout(regressors, name), regressors.python
    needs = _NEEDS[name] | {WEIGHTS[name]: f"the trained model that {_SITES[name]} links to"}
    missing = [Missing(file, folder, source) for file, source in needs.items() if not (folder / file).is_file()]
    if python and not python.is_file():
        missing.append(Missing(python.name, python.parent, "it, or correct regressors.python"))
    elif not python and not conda():
        source = f"it at https://conda-forge.org/download, to build envs/{name}.yaml; or set regressors.python"
        missing.append(Missing("conda", Path("PATH"), source))
    return missing
