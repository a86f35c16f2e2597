"""The report's advice is true, its charts are to scale, and its page keeps text as text."""

import math
import re
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from splatar.body.parts import interior
from splatar.errors import SplatarError
from splatar.evaluate.advice import Findings, advise, face_pixels, fit_errors
from splatar.evaluate.charts import Chart, line_chart, round_ticks
from splatar.evaluate.coverage import outer_parts, seen_shares, unseen_sides
from splatar.evaluate.report import render_page
from splatar.evaluate.scores import Metrics
from splatar.evaluate.stills import telling_views
from splatar.evaluate.timings import Timing, read_timing
from splatar.fit.summary import FitSummary, ViewFit
from splatar.formats.capture import Capture
from splatar.formats.dropped import Loss, Reason
from splatar.formats.landmarks import LANDMARK
from splatar.formats.motion import Pose
from splatar.formats.observations import Observations
from splatar.geometry.cameras import CameraPath, intrinsics, look_at
from splatar.train.history import TrainingHistory

GOOD_TURN = Findings(
    no_scene_reason=None,
    unlocated_share=0,
    unseen_sides=(),
    resting_joints=(),
    face_pixels=80,
    rejected_share=0.05,
    poorly_fitted_share=0.03,
    pose_drift=0.025,
)


def test_a_good_turn_gets_no_warning():
    assert advise(GOOD_TURN) == []
    assert advise(replace(GOOD_TURN, resting_joints=("left_foot", "right_foot", "left_index1"))) == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"no_scene_reason": "The camera only pans."}, "no 3D background"),
        ({"unlocated_share": 0.5}, "camera was often lost"),
        ({"unseen_sides": ("back",)}, "The back never"),
        ({"unseen_sides": ("left side", "back", "right side")}, "The left side, back and right side never"),
        ({"resting_joints": ("left_knee", "right_knee")}, "The legs were"),
        ({"resting_joints": ("right_wrist",)}, "The right hand was"),
        ({"face_pixels": 31.2}, "31 pixels"),
        ({"face_pixels": None}, "never found"),
        ({"rejected_share": 0.4}, "40%"),
        ({"poorly_fitted_share": 0.3}, "30%"),
        ({"pose_drift": 0.1}, "10.0 cm"),
    ],
)
def test_each_fault_gets_one_warning(fault, words):
    (advice,) = advise(replace(GOOD_TURN, **fault))
    assert words in " ".join(advice)


@pytest.mark.parametrize(
    ("turns", "eye", "unseen"),
    [
        (range(0, 360, 30), (0, 0, 3), ()),
        ([-20, 0, 20], (0, 0, 3), ("left side", "back", "right side")),
        ([0], (3, 2, 0), ("front", "back", "right side")),  # The body's left is +x.
        ([0, 90], (0, 0, 3), ("left side", "back")),  # Turning to their left, a person shows their right.
    ],
)
def test_unseen_sides_follow_the_person_and_the_camera(turns, eye, unseen):
    count, place = len(turns), torch.tensor([5.0, 1, -7])
    poses = Pose(torch.zeros(count, 55, 3), place.expand(count, 3), torch.zeros(count, 0))
    poses.rotations[:, 0, 1] = torch.tensor([math.radians(turn) for turn in turns])
    viewmats = look_at(place + torch.tensor(eye), place).expand(count, 4, 4)
    assert unseen_sides(poses, CameraPath(viewmats, intrinsics(9, 9, 9).expand(count, 3, 3), 9, 9)) == unseen


def test_the_parts_share_out_the_surface_and_are_weighed_by_area(body_model):
    assert torch.equal(sum(part.int() for part in outer_parts(body_model).values()), (~interior(body_model)).int())
    shares = seen_shares(body_model, body_model.regions["head"])
    assert (shares["face"], shares["legs"]) == (1, 0)
    assert 0.05 < shares["whole body"] < 0.1  # The rule of nines, although the head holds far more of the vertices.


def test_the_face_is_measured_only_where_it_was_seen():
    points, confidence = np.zeros((3, len(LANDMARK), 2)), np.ones((3, len(LANDMARK)))
    points[:, LANDMARK["face_152"]] = [(30, 40), (0, 900), (0, 900)]
    confidence[1] = 0
    observations = Observations(points, confidence, points, np.array([True, True, False]))
    assert face_pixels(observations) == pytest.approx(1.4 * 50)  # from the bridge of the nose, and the forehead
    assert face_pixels(observations.select([1, 2])) is None


def test_the_worst_valid_view_is_shown_last():
    errors = [(0.001, None), (None, None), (0.002, 0.02), (0.9, 0.9), (0.01, 0.001), (0.001, 0.001)]
    views = tuple(ViewFit(frame=0, landmark_error=a, outline_error=b) for a, b in errors)
    errors = fit_errors(FitSummary(focal_length=1, height=1, resting_joints=(), views=views))
    shown = telling_views(errors, np.arange(6) != 3)
    assert shown[-1] == 2 and 3 not in shown and len(set(shown)) == 4
    assert telling_views(errors, np.arange(6) == 1) == [1]


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-9, 1e9))
def test_a_few_round_ticks_cover_the_data(highest):
    ticks = round_ticks(highest)
    assert ticks[0] == 0 and 3 <= len(ticks) <= 8
    assert ticks[-2] <= highest <= ticks[-1] * (1 + 1e-12)
    assert re.fullmatch(r"[125]\.000e.*", f"{ticks[1]:.3e}")


def test_lines_and_bands_agree_with_the_axes():
    chart = line_chart([0, 10, 20, 30, 40], {"a": [0, 2, None, 5, 1]}, "", "", {"b": [False, True, True, False, False]})
    x, y = ({label: at for at, label in ticks} for ticks in (chart.x_ticks, chart.y_ticks))
    assert (x["0"], x["40"], y["0"], y["5"]) == (Chart.left, Chart.right, Chart.bottom, Chart.top)
    assert chart.lines["a"] == f"M{x['0']},{y['0']} {x['10']},{y['2']}h0M{x['30']},{y['5']} {x['40']},{y['1']}h0"
    assert chart.bands["b"] == [((x["0"] + x["10"]) / 2, x["20"] - x["0"])]


@pytest.mark.parametrize(("x", "y", "pieces"), [([], [], 0), ([0], [0], 1), ([3, 4], [None, None], 0)])
def test_a_chart_of_next_to_nothing_still_has_axes(x, y, pieces):
    chart = line_chart(x, {"a": y}, "", "", {"b": [True] * len(x)})
    assert chart.lines["a"].count("M") == pieces and len(chart.x_ticks) > 1 and len(chart.y_ticks) > 1


@pytest.mark.parametrize(("memory", "expected"), [("794.5", 794.5), ("NA", None), ("-", None), ("0.01", None)])
def test_benchmarks_may_lack_memory(tmp_path, memory, expected):
    (tmp_path / "fit.tsv").write_text(f"s\th:m:s\tmax_rss\n11.5\t0:00:11\t{memory}\n")
    assert read_timing(tmp_path / "fit.tsv") == ("fit", 11.5, expected)


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", "s\tmax_rss\n1\n"])
def test_another_file_is_no_benchmark(tmp_path, text):
    (tmp_path / "fit.tsv").write_text(text)
    with pytest.raises(SplatarError, match="not a Snakemake benchmark"):
        read_timing(tmp_path / "fit.tsv")


class Page(HTMLParser):
    def __init__(self, name, timings=()):
        super().__init__()
        self.tags, self.texts = [], []
        picture, chart = np.zeros((4, 4, 3), np.uint8), line_chart([1], {"a": [1]}, "x", "y")
        tiles = {"front": picture}
        html = render_page(
            name=name,
            capture=Capture(fps=30, frame_count=2700, width=4, height=4, views=()),
            training=TrainingHistory(splat_count=1, frames=(0,), steps=(1,), losses=(1,), pose_drift=0),
            metrics=Metrics(protocols={}),
            timings=timings,
            advice=[],
            sides=tiles,
            sheet=dict.fromkeys(("poses", "face", "hands"), tiles),
            caricature=None,
            coverage=tiles,
            shares={"whole body": 1},
            held_out={},
            tracking={0: picture},
            dropped={"losses": [Loss(reason=Reason.NOBODY, views=(0, 1), spans=((0, 0.5),))], "sheet": picture},
            loss_chart=chart,
            fit_chart=chart,
        )
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, attrs))

    def handle_data(self, data):
        self.texts.append(data)


def test_the_frames_left_out_are_listed():
    assert "2 frames in which nobody was found (at 0.0 to 0.5 s)" in Page("plain").texts


def test_a_hostile_name_stays_text():
    name = "</title></h1><script>alert('é')</script><img src=x onerror=\"y\"> &amp; {{ 7 * 7 }}"
    page = Page(name)
    assert page.tags == Page("plain").tags
    assert name in page.texts


def test_the_page_needs_nothing_else():
    page = Page("plain")
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    links = [value for _, attributes in page.tags for name, value in attributes if name in ("src", "href")]
    assert links and all(link.startswith("data:image/jpeg;base64,/9j/") for link in links)
    assert not re.search(r"url\(|@import", "".join(page.texts))


def test_unknown_timings_are_left_out_of_the_total():
    page = Page("plain", [Timing("frames", None, None), Timing("fit", 50, None), Timing("train", 75, 2048)])
    assert {"2 min 05 s", "2,048 MiB", "–"} <= set(page.texts)
