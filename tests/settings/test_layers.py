"""Layers combine in one order, any spelling of a file gives the same settings, and mistakes get one sentence."""

import codecs
import json

import jsonschema
import pytest
import yaml

from splatar.errors import SplatarError
from splatar.settings.layers import as_layer
from splatar.settings.load import gather, presets, resolve
from splatar.settings.reference import generated_files, schema
from splatar.settings.root import Settings, setting_names

TEXT = "# Zoë\ntrain:\n  steps: 77\nsubject:\n  height: 1.5\nfit:\n"


def test_standard_is_the_defaults():
    assert resolve(gather()) == resolve(gather("standard")) == Settings()


def test_each_layer_lies_over_the_last(tmp_path):
    file = tmp_path / "my.yaml"
    file.write_text("preset: preview\ntrain: {steps: 5, seed: 6}\neval.frames: [2]")
    settings = resolve(gather(None, file, ["train.seed=7", "train={seed: 8}", "eval.frames=null"]))
    assert (settings.train.steps, settings.train.seed, settings.eval.frames) == (5, 8, None)
    assert settings.train.max_frames == resolve(gather("preview")).train.max_frames
    assert resolve(gather("standard", file)).frames == Settings().frames


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        json.dumps({"train": {"steps": 77}, "subject": {"height": 1.5}}).encode(),
    ],
)
def test_files_as_other_systems_save_them(tmp_path, content):
    (tmp_path / "my.yaml").write_bytes(content)
    expected = resolve(gather("preview", None, ["train.steps=77", "subject.height=1.5"]))
    assert resolve(gather("preview", tmp_path / "my.yaml")) == expected


def test_frame_numbers_copied_from_file_names_are_not_octal():
    assert resolve(gather(overrides=["eval.frames=[000042, 000048]"])).eval.frames == (42, 48)


@pytest.mark.parametrize("preset", presets())
def test_settings_survive_snakemakes_config_and_fit_the_schema(preset):
    settings = resolve(gather(preset, None, ["split.test_frames=[[1,2]]", "train.alignments=0"]))
    assert resolve(as_layer(settings.model_dump(mode="json"))) == settings
    jsonschema.validate(yaml.safe_load(presets()[preset].read_text()) | {"preset": preset}, schema())


@pytest.mark.parametrize("name", setting_names())
def test_a_key_with_a_letter_missing_is_named_with_the_right_one(name):
    for typo in (name[:-1], name[1:]):
        with pytest.raises(SplatarError) as raised:
            resolve(gather(overrides=[f"{typo}=1"]))
        assert str(raised.value) == f"There is no setting {typo!r}; did you mean {name!r}?"


@pytest.mark.parametrize(
    ("overrides", "sentence"),
    [
        (["height=1.8"], "did you mean 'subject.height'"),
        (["preset=fast"], "There is no preset 'fast'; choose "),
        (["train.steps"], "--set takes KEY=VALUE"),
        (["train.steps=true"], "train.steps must be a whole number, not 'true'."),
        (["train.steps="], "train.steps must be a whole number, not empty."),
        (["train.steps=0"], "train.steps must be greater than or equal to 1, not '0'."),
        (["train=5"], "train is a section"),
        (["subject.height=1,75"], "subject.height must be a number, not '1,75'."),
        (["subject.height=nan"], "subject.height must be "),
        (["frames.start=1:75"], "frames.start must be a time, such as 12.5 or 1:05, not '1:75'."),
        (["frames.start=1:00:01.5", "frames.end=1:00"], "the end, 60 s, must come after the start, 3601.5 s."),
        (["eval.frames=3"], "eval.frames must be a list"),
        (["eval.frames=[3"], "The value of eval.frames is not valid YAML"),
        (["split.test_frames=[40,51]"], "must be a list of [first, last] pairs"),
        (["split.test_frames=[[5,4]]"], "ends before it starts"),
        (["split.test_frames=[[4,5]]", "eval.frames=[5,6]"], "Frame 6 is in eval.frames, but"),
    ],
)
def test_a_wrong_value(overrides, sentence):
    with pytest.raises(SplatarError) as raised:
        resolve(gather(overrides=overrides))
    assert sentence in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        (b"train: {steps: 1}\ntrain: {seed: 1}", "line 2: 'train' appears twice"),
        (b"train:\n\tsteps: 1", "not valid YAML on line 2"),
        (b"train.steps=1", "must hold sections"),
        (b"\x80\x00\x01", "is not text"),
        (b"train: {steps: !!python/object/apply:builtins.len [[1]]}", "must be a whole number"),
    ],
)
def test_a_wrong_file(tmp_path, content, sentence):
    (tmp_path / "my.yaml").write_bytes(content)
    with pytest.raises(SplatarError, match=sentence):
        resolve(gather(config=tmp_path / "my.yaml"))


def test_the_schema_and_the_reference_are_current():
    for path, text in generated_files().items():
        assert path.read_text(encoding="utf-8") == text, "run `make reference`"
