"""Published figures stand only beside scores of the same subjects, frames and protocol, and names stay text."""

import csv
from dataclasses import replace

import pytest

from splatar.evaluate.published import PUBLISHED
from splatar.evaluate.scores import PROTOCOLS, Metrics
from splatar.evaluate.summary import Entry, score_rows, write_summary
from splatar.formats.capture import Capture, View

NEUMAN = {"bike": 30, "citron": 32, "jogging": 34, "seattle": 36, "lab": 10}


def entry(name, psnr, layout="neuman", scored=2, **capture):
    views = tuple(View(image=f"{frame}.png", frame=frame, held_out=frame > 0) for frame in range(3))
    frames = {frame: {"psnr": psnr, "ssim": 0.9} for frame in range(1, scored + 1)}
    return Entry(
        *(name, name, "paper preset", "same", True),
        Capture(layout=layout, fps=1, frame_count=3, width=8, height=8, views=views, **capture),
        Metrics.of({"masked_fitted": frames, "masked_unfitted": frames}),
    )


def beside(entries):
    return [
        (row.subject, row.protocol, row.scores["psnr"], row.published["psnr"])
        for row in score_rows(entries)
        if row.published
    ]


def test_published_protocols_exist():
    assert {paper.protocol for paper in PUBLISHED} <= set(PROTOCOLS)


def test_neumans_figure_goes_with_the_mean_of_the_papers_four_sequences():
    entries = [entry(name, psnr) for name, psnr in NEUMAN.items()]
    expected = [("mean of bike, citron, jogging, seattle", "masked_fitted", 33, 34.8)]
    assert beside(entries) == beside(entries[:4]) == expected
    assert beside(entries[1:]) == []
    assert beside([replace(entries[0], settings="other"), *entries[1:]]) == []


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (entry("00028", 29, "xhumans", scored=1), "not every test frame"),
        (entry("00028", 29, "xhumans", source_size=(16, 16)), "scaled down"),
        (replace(entry("00028", 29, "xhumans"), own_split=False), "other frames were held out"),
    ],
)
def test_a_departure_from_the_protocol_takes_the_figures_place(other, why):
    assert beside([entry("00028", 29, "xhumans")]) == [("00028", "masked_unfitted", 29, 30.58)]
    assert beside([other]) == [] and why in score_rows([other])[0].note


def test_names_stay_text(tmp_path):
    name = "=1+1 <script>#é"
    write_summary([entry(name, 31.004, "video")], {"@x": "<b>No</b>"}, tmp_path / "s.csv", tmp_path / "s.html")
    with (tmp_path / "s.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["subject"], row["psnr"]) for row in csv.DictReader(file)]
    assert rows == [(f"'{name}", "31.0"), (f"'{name}", "31.0"), ("'@x", "")]
    page = (tmp_path / "s.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "<b>No" not in page and "%23%C3%A9/report.html" in page
