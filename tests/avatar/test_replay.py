"""Work is run, then recorded, and recorded again when the rasteriser asks for more room."""

import pytest
import torch

from splatar.avatar import replay
from splatar.avatar.replay import RecordingWarning, Replays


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


def test_work_that_cannot_be_recorded_goes_on_without_graphs(gpu):
    module = torch.nn.ParameterList([torch.ones(2, device=gpu.device)])
    total, replays, earlier_gradients = torch.zeros(2, device=gpu.device), Replays(gpu.device), []

    def work():
        earlier_gradients.append(module[0].grad)
        module[0].square().sum().backward()
        total.sum().item()  # no graph can wait
        total.add_(module[0].grad)
        module.zero_grad()

    with pytest.warns(RecordingWarning) as caught:
        for _ in range(4):
            replays.run(None, work, module.zero_grad)
    assert total.tolist() == [8, 8] and earlier_gradients == 5 * [None]
    assert sum(one.category is RecordingWarning for one in caught) == 1
