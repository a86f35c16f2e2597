"""Train one field on a finished subject, and score it on the held-out frames as training goes.

python benchmarks/fields.py results/SUBJECT OUT --set field.kind=paper --set field.subdivisions=0

Times are CPU seconds on one thread, from the start of the training stage, without the pauses for scoring. No background
is trained.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from splatar.cli.messages import plain_errors
from splatar.cli.pipeline.cache import baked_body
from splatar.cli.pipeline.execute import load_function


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("subject", type=Path)
    parser.add_argument("out", type=Path, help="a folder for the avatars and their renders")
    parser.add_argument("--set", action="append", default=[], dest="overrides", metavar="KEY=YAML")
    parser.add_argument("--at", type=int, nargs="+", default=[1, 250, 1000, 2500, 4000, 5000], help="steps to score")
    options = parser.parse_args()
    train_avatar = load_function(
        "splatar.train.stage", "train_avatar", threads=1
    )  # before torch and Numba are imported
    from torch import Tensor

    from splatar.evaluate.scores import METRICS_FILE, Metrics
    from splatar.evaluate.stage import evaluate_avatar
    from splatar.fit.summary import CAMERAS_FILE, MOTION_FILE
    from splatar.formats.capture import CAPTURE_FILE, Capture
    from splatar.formats.motion import Motion
    from splatar.settings.load import gather, resolve
    from splatar.train import loop
    from splatar.train.trainer import Trainer

    settings, work, out = resolve(gather(overrides=options.overrides)), options.subject / "work", options.out
    perception = {name: work / name for name in ("frames", "landmarks", "masks")}
    capture = Capture.load(work / "frames" / CAPTURE_FILE)
    fitted, started = Motion.load(work / "fit" / MOTION_FILE).select(capture.pose_rows()), 0.0

    class Scored(Trainer):
        def step(self, number: int) -> Tensor:
            nonlocal started
            loss = super().step(number)
            if number + 1 in options.at:
                paused, folder = time.process_time(), out / str(number + 1)
                files = {"avatar": folder / "avatar.safetensors", "motion": folder / MOTION_FILE}
                self.avatar().save(files["avatar"])
                poses = fitted.poses.replaced(self.course.evidence.views, self.poses)
                replace(fitted, poses=poses).select(capture.first_views()).save(files["motion"])
                cameras = work / "fit" / CAMERAS_FILE
                evaluate_avatar(**perception, **files, cameras=cameras, out=folder / "eval", eval=settings.eval)
                scores = dict(Metrics.load(folder / "eval" / METRICS_FILE).protocols["fitted"].mean)
                columns = "".join(f"{scores[name]:8.3f}" for name in ("psnr", "inside", "ssim"))
                print(f"{number + 1:6}{paused - started:9.1f}{columns}", flush=True)
                started += time.process_time() - paused
            return loss

    body = baked_body()
    sections = {name: getattr(settings, name) for name in ("avatar", "train", "field", "loss")}
    names = {"avatar": "avatar.safetensors", "motion": MOTION_FILE, "cameras": CAMERAS_FILE, "history": "training.json"}
    outputs = {f"out_{kind}": out / name for kind, name in names.items()}
    print("  step  seconds    psnr  inside    ssim   (protocol: fitted)")
    started = time.process_time()
    with patch.object(loop, "Trainer", Scored), patch.object(loop, "CHECKPOINT_SECONDS", float("inf")):
        train_avatar(**perception, fit=work / "fit", body=body, **outputs, checkpoint=out / "checkpoint", **sections)


if __name__ == "__main__":
    with plain_errors():
        main()
