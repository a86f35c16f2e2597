"""`splatar doctor` says what would be used, and fails where a run would."""

import torch
from typer import Typer
from typer.testing import CliRunner

from splatar import devices
from splatar.cli.doctor import doctor
from splatar.render.gpu import check, checked_kernels, function
from splatar.render.gpu.check import check_gpu


def ask(*arguments):
    app = Typer()
    app.command()(doctor)
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return result.exit_code, result.output


def test_the_defaults_need_nothing():
    status, text = ask("--set", "device=cpu")
    assert status == 0 and "PROBLEM" not in text
    assert f"torch {torch.__version__.split('+')[0]}" in text and "back end cpu" in text and "none is missing" in text


def test_every_problem_is_listed(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    status, text = ask("--set", "device=cuda", "--set", "body.model=smplx")
    assert status == 1 and text.count("PROBLEM") == 2
    assert "device is cuda, but" in text and "SMPLX_" in text and "https://" in text


def test_a_gpu_is_tested(gpu, monkeypatch):
    def fail(*arguments):
        raise RuntimeError("no kernel image\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.")

    checked_kernels.cache_clear()
    monkeypatch.setattr(devices, "choose_device", lambda setting: gpu.device)
    monkeypatch.setattr(check, "check_gpu", check_gpu)  # which a pretended GPU leaves out
    monkeypatch.setattr(function, "draw", fail)
    status, text = ask()
    assert status == 1 and "back end triton" in text and "do not run here (no kernel image)" in text
