"""Work is run, then recorded, and recorded again when the rasteriser asks for more room."""

import torch

from splatar.avatar import replay
from splatar.avatar.replay import Replays


def test_every_run_counts_once_and_few_reach_python(gpu, monkeypatch):
    answers, calls, totals = iter([False, True]), [], torch.zeros(2, device=gpu.device)
    monkeypatch.setattr(replay, "outgrown", lambda: next(answers))
    replays = Replays(gpu.device)

    def add(key):
        calls.append(key)
        totals[key].add_(key + 1)

    for run in range(40):
        replays.run(run % 2, lambda key=run % 2: add(key))
    assert totals.tolist() == [20, 40]
    assert sorted(calls) == [0, 0, 0, 1, 1, 1]
