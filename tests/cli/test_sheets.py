"""A sample sheet means the same however a spreadsheet saves it, and a plan gives each subject its own settings."""

from pathlib import Path

import pytest

from splatar.cli.pipeline.plan import Plan
from splatar.cli.pipeline.subjects import find_subjects
from splatar.errors import SplatarError
from splatar.settings.layers import as_layer

from ..capture.written import noise, write_exavatar, write_neuman, write_xhumans

CLEAN = 'subject,input,subject.height,split.test_frames\nZoë,a.mp4,1.62,"[[1, 2]]"\n,more/b.mp4,,\n'


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "more").mkdir()
    for name in ("a.mp4", "more/b.mp4"):
        (tmp_path / name).write_text(name)

    def make(sheet, **layer):
        (tmp_path / "Sheet.CSV").write_bytes(sheet if isinstance(sheet, bytes) else sheet.encode())
        return Plan(find_subjects([tmp_path / "Sheet.CSV"]), layer, tmp_path / "results")

    return make


@pytest.mark.parametrize(
    "sheet",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Batch;;;\n;;;\nSubject;Input;subject.height;split.test_frames\nZoë;a.mp4;1,62;[[1, 2]]\n;;;\n;more\\b.mp4\n",
        "input\tnotes\tsubject\tsubject.height\tsplit.test_frames\t\n a.mp4 \tgood, sharp\tZoë\t1.62\t[[1,2]]\t\n"
        "#c.mp4\nmore/b.mp4\n",
    ],
)
def test_forms(plan, sheet):
    made = plan(sheet, subject={"height": "1.9"})
    assert [(key, Path(subject.source).name) for key, subject in made.subjects.items()] == [
        ("Zoë", "a.mp4"),
        ("b", "b.mp4"),
    ]
    assert [made.settings(key).subject.height for key in made.subjects] == [1.62, 1.9]
    assert [made.settings(key).split.test_frames for key in made.subjects] == [((1, 2),), None]
    assert made.recipe("Zoë", "turntable") == made.recipe("b", "turntable") != made.recipe("b", "fit")


@pytest.mark.parametrize(
    ("sheet", "sentence"),
    [
        (CLEAN.encode("cp1252"), "save it as 'CSV UTF-8'"),
        ("video\na.mp4\n", "needs a column named 'input'"),
        ("input,remarks\na.mp4,sharp\n", "a column named 'notes'"),
        ("input\n~nobody-at-all/a.mp4\n", "no user's name"),
        ("input\n", "lists 0 subjects"),
        ("input,train.step\na.mp4,5\n", "line 2: There is no setting 'train.step'; did you mean 'train.steps'"),
        ("input;train.steps\na.mp4;3.000\n", "line 2: train.steps is 3.000, which can be read two ways"),
        ("input,subject.height\na.mp4,1,62\n", "line 2: '62' stands in no named column"),
        ("input,preset,preset\na.mp4,best,preview\n", "two columns named 'preset'"),
        ("input,preset\na.mp4,best\na.mp4,preview\n", "listed twice with different settings"),
        ("input,subject\na.mp4,../up\n", "cannot name the folder"),
        ("input\nx.mp4\na.mp4\ny.mp4\n", r"(?s)2 inputs cannot be used.*line 2.*x\.mp4.*line 4.*y\.mp4"),
    ],
)
def test_refusals(plan, sheet, sentence):
    with pytest.raises(SplatarError, match=sentence):
        plan(sheet)


def test_every_missing_file_of_every_subject_is_listed_once(plan, tmp_path):
    made = plan("input,body.model,body.folder,regressors.face\na.mp4,smplx,models,\nmore,smplx,models,deca\n")
    with pytest.raises(SplatarError) as refusal:
        made.check()
    assert str(refusal.value).count(f"SMPLX_MALE.npz in {tmp_path / 'models'}") == 1 and "DECA" in str(refusal.value)


def test_a_dataset_turns_off_what_it_supplies_unless_the_user_asks_for_it(plan, tmp_path):
    write_neuman(tmp_path / "sets" / "bike", noise(10))
    write_exavatar(tmp_path / "sets" / "me", noise(6), test=[2])
    write_xhumans(tmp_path / "sets" / "00028", noise(6), {"train/Take1": range(4), "test/Take2": range(4, 6)})

    def estimators(settings):
        return settings.masks.estimator, settings.landmarks.estimator, settings.regressors.body

    made = plan("input\nsets\n", stack="paper")
    assert estimators(made.settings("bike")) == ("sam", "dwpose", "hand4whole")
    assert estimators(made.settings("me")) == ("matte", "holistic", "none")
    published = plan("input\nsets\n", preset="paper")
    assert [published.settings(name).train.steps for name in ("bike", "00028")] == [8 * 500, 4 * 25]
    scan = made.settings("00028")
    assert (scan.eval.fitting, scan.scene.enabled, scan.body.gender) == ("none", False, "female")
    assert estimators(plan("input,frames.ignore\nsets,[keypoints]\n", stack="paper").settings("me"))[1] == "dwpose"
    assert estimators(plan("input,masks.estimator\nsets,sam\n").settings("me"))[0] == "sam"


def test_a_dataset_is_known_by_the_content_of_what_is_read(plan, tmp_path):
    folder = write_neuman(tmp_path / "bike", noise(10))
    first = plan("input\nbike\n").recipe("bike", "frames")
    (folder / "alignments.npy").touch()
    (folder / "images" / "00001.png").touch()
    assert plan("input\nbike\n").recipe("bike", "frames") == first
    write_neuman(folder, noise(10, height=66))
    assert plan("input\nbike\n").recipe("bike", "frames") != first


def test_a_driving_video_joins_the_plan_once_and_only_as_far_as_the_fit(plan):
    made = plan("input,outputs.animations.dance.motion\na.mp4,a.mp4\nmore/b.mp4,a.mp4\n")
    *avatars, driver = made.subjects
    assert avatars == made.avatars() == ["a", "b"] and made.subjects[driver].until == "fit"
    assert made.settings(driver).split.test_frames == ()


def test_a_runs_choice_of_time_and_person_is_not_its_driving_videos(plan):
    made = plan("input,outputs.animations.dance.motion\nmore/b.mp4,a.mp4\n")
    made = Plan([made.subjects["b"]], as_layer({"frames.start": 3, "screening.follow": [4, 0.2]}), made.results)
    own, driver = map(made.settings, made.subjects)
    assert (own.frames.start, own.screening.follow) == (3, (4, 0.2))
    assert (driver.frames.start, driver.screening.follow) == (0, None)
