"""A study trains its variants from the subject's own frames and masks, and only what each one changes."""

import json

import pytest

from splatar.errors import SplatarError
from splatar.settings.load import resolve
from splatar.settings.studies import read_study, study_files


def test_each_ablation_differs_from_the_full_method_in_its_own_settings_only():
    variants = {one.name: resolve(one.changes).model_dump() for one in read_study(study_files()["ablations"])}
    full = variants.pop("full")
    changed = {
        name: [
            f"{part}.{key}"
            for part in full
            if full[part] != values[part]
            for key in full[part]
            if full[part][key] != values[part][key]
        ]
        for name, values in variants.items()
    }
    assert changed == {
        "no-laplacian": ["loss.laplacian"],
        "no-face-loss": ["loss.face"],
        "no-offsets": ["fit.offsets", "field.joint_offsets"],
        "no-pose-conditioning": ["field.pose_conditioning"],
    }


@pytest.mark.parametrize("text", ["", "variants: [a]", "variants: {a: 1}", "variants: {a b: }", "variant: {a: }"])
def test_a_malformed_study_is_refused(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(SplatarError, match=r"study\.yaml"):
        read_study(tmp_path / "study.yaml")


@pytest.mark.slow
def test_a_new_file_is_a_target_whose_variants_share_what_they_can(checkout):
    study = "shared: {train.steps: 7}\r\nvariants:\r\n  plain:\r\n  refitted: {fit.steps: 3}\r\n"
    (checkout.root / "config" / "studies" / "mine.yaml").write_text(study, encoding="utf-8-sig")
    checkout.call("snakemake", "mine", "--cores", "1")
    folder = checkout.results / "alice"
    given = {
        name: json.loads((folder / f"variants/mine-{name}/training.json").read_text()) for name in ("plain", "refitted")
    }
    assert given["plain"]["fit"].endswith("work/fit") and given["refitted"]["fit"].endswith("mine-refitted/fit")
    assert all("steps=7" in one["train"] and one["masks"].endswith("work/masks") for one in given.values())
    assert given["plain"]["checkpoint"] != given["refitted"]["checkpoint"]
    assert (folder / "studies" / "mine" / "table.csv").exists()
    assert checkout.stale() == {"alice": []}
