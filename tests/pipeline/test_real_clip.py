"""A short run on real footage, judged by a scorer that shares no code or masks with splatar."""

import json
import subprocess
import sys

from .conftest import splatar_run


def test_a_signer_seen_from_the_waist_up_is_recognisable(samples, tmp_path):
    clip = json.loads((samples / "clips" / "clips.json").read_text())["signing"]
    settings = {
        "preset": "preview",
        "frames": {"max_side": 540, "max_count": 40},
        "split": {"test_frames": clip["test_frames"]},
        "avatar": {"max_splats": 50_000},
        "train": {"steps": 300},
        "eval": {"frames": clip["scored"], "steps": 5},
    }
    (tmp_path / "settings.yaml").write_text(json.dumps(settings))
    splatar_run(samples / "clips" / clip["video"], tmp_path / "settings.yaml", "--", "--until", "evaluate")

    def score(protocol):
        renders = tmp_path / "results" / "signing" / "eval" / protocol
        return json.loads(subprocess.check_output([sys.executable, samples / "score.py", "signing", renders]))

    strict, fitted = score("strict"), score("fitted")
    assert fitted["inside"] > strict["inside"] > 26.5
    assert fitted["psnr"] > 26
    assert fitted["iou"] > 0.98
    assert fitted["detail"] > 0.5
