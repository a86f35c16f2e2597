"""For `gpu.py`: a subject's `standard` training, packed small, and its timing."""

import io
import itertools
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from rasterize import milliseconds
from torch import Tensor
from training import FRAME_SIDE, as_in_a_stage, playing, show_profile

from splatar.avatar.model import Avatar
from splatar.body.model import BodyModel
from splatar.devices import choose_device
from splatar.fit.evidence import Evidence
from splatar.fit.freedom import Freedom
from splatar.fit.identity import IDENTITY_FILE, Identity
from splatar.formats.motion import Pose
from splatar.formats.tensors import load_record, save_record
from splatar.geometry.cameras import Camera, CameraPath
from splatar.motion.builtin import turning
from splatar.settings.sections import AvatarSettings, TrainSettings
from splatar.train.loop import run_training
from splatar.train.targets import Target
from splatar.train.trainer import Course, Trainer, plan_phases

COURSE_FILE, BODY_FILE = "course.safetensors", "body.safetensors"


@dataclass(frozen=True)
class PackedCourse:
    evidence: dict[str, Tensor]
    cameras: CameraPath
    pictures: dict[str, Tensor]  # the targets as WebP files, by row
    lenses: Tensor  # (T, 3, 3) of their crops
    stillness: Tensor
    freedom: Freedom
    poses: Pose

    @staticmethod
    def of(course: Course, poses: Pose) -> "PackedCourse":
        pictures = {}
        for row, target in enumerate(course.targets):
            file = io.BytesIO()
            Image.fromarray(target.pixels.numpy()).save(file, "webp", quality=92, method=1, exact=True)
            pictures[str(row)] = torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)
        evidence = {name: values for name, values in vars(course.evidence).items() if torch.is_tensor(values)}
        lenses = torch.stack([target.camera.K for target in course.targets])
        freedom = replace(course.freedom, limits=course.freedom.limits.nan_to_num())  # a file holds no infinity
        return PackedCourse(
            evidence, course.evidence.cameras, pictures, lenses, course.stillness.half(), freedom, poses
        )

    def unpacked(self, rows: slice, avatar: AvatarSettings, train: TrainSettings, device: torch.device) -> Course:
        targets = []
        for row in range(len(self.poses))[rows]:
            picture = Image.open(io.BytesIO(self.pictures[str(row)].numpy().tobytes())).convert("RGBA")
            camera = Camera(self.cameras.viewmats[row], self.lenses[row], *picture.size)
            targets.append(Target(torch.from_numpy(np.array(picture)), camera))
        tensors: dict[str, Any] = self.evidence
        evidence = Evidence(**tensors, cameras=self.cameras).select(rows)
        freedom = replace(self.freedom, rest=self.freedom.rest[rows])
        return Course(evidence, targets, self.stillness[rows], freedom, avatar, train, device=device)


def prepare(subject: Path, folder: Path) -> None:
    """Run the training stage up to its first step, and keep what it would train on."""
    from splatar.train import stage

    def keep(course: Course, phases: object, body: object, poses: Pose, *rest: object) -> None:
        save_record(PackedCourse.of(course, poses), folder / COURSE_FILE, "course", 1)
        raise StopIteration

    work, unused = subject / "work", [folder / "unused"] * 5
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile((work / "body.txt").read_text().strip(), folder / BODY_FILE)
    shutil.copyfile(work / "fit" / IDENTITY_FILE, folder / IDENTITY_FILE)
    inputs: list[Any] = [work / name for name in ("frames", "landmarks", "masks", "fit")]
    with patch.object(stage, "run_training", keep), suppress(StopIteration):
        stage.train_avatar(*inputs, folder / BODY_FILE, *unused, AvatarSettings(), TrainSettings())


@contextmanager
def clocked(name: str, seconds: Counter[str], device: torch.device) -> Iterator[None]:
    """Add up the time spent in one of the trainer's methods."""
    method: Callable[..., Any] = getattr(Trainer, name)

    def now() -> float:
        torch.zeros((), device=device).item()  # waits for a GPU
        return time.perf_counter()

    def timed(*arguments: Any) -> None:
        start = now()
        method(*arguments)
        seconds.update({name: now() - start})

    with patch.object(Trainer, name, timed):
        yield


def train(course: Course, person: BodyModel, poses: Pose) -> tuple[Avatar, Pose, str]:
    seconds: Counter[str] = Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        clocked("__init__", seconds, course.device),
        clocked("align", seconds, course.device),
    ):
        start = time.perf_counter()
        avatar, poses, losses = run_training(
            course, plan_phases(course.train, course.side), person, poses, "", Path(folder) / "state"
        )
        total = time.perf_counter() - start
    parts = f"set-up {seconds['__init__']:.1f}, alignment {seconds['align']:.1f}, steps {total - seconds.total():.1f}"
    return avatar, poses, f"{total:.1f} s ({parts}), loss {losses[-200:].mean():.5f}"


def report(folder: Path, device_name: str, tiny: bool) -> None:
    as_in_a_stage(1 if tiny else 8)
    device, packed = choose_device(device_name), load_record(PackedCourse, folder / COURSE_FILE, "course", 1)
    person = Identity.load(folder / IDENTITY_FILE).applied(BodyModel.load(folder / BODY_FILE))
    few, every = slice(None, None, -(-len(packed.poses) // 3)), slice(None)
    course = packed.unpacked(few, AvatarSettings(max_splats=40_000), TrainSettings(steps=24, alignments=2), device)
    avatar, poses, outcome = train(course, person, packed.poses[few])
    rows = {"a few steps, with compilation": outcome}
    if not tiny:
        course = packed.unpacked(every, AvatarSettings(), TrainSettings(), device)
        avatar, poses, outcome = train(course, person, packed.poses)
    rows[f"{course.train.steps} steps, {len(poses)} views, {len(avatar.rows):,} splats (target 60 s)"] = outcome
    if device.type == "cuda":
        held, used = torch.cuda.max_memory_reserved() / 1e9, torch.cuda.max_memory_allocated() / 1e9
        rows["memory, without CUDA's own (target 4 GB)"] = f"{held:.2f} GB reserved, {used:.2f} GB in use"

    timed, stand = partial(milliseconds, seconds=0.2 if tiny else 2, device=device), avatar.pose()
    frame = playing(avatar.to(device), stand, avatar.camera(turning(stand, 8), FRAME_SIDE, FRAME_SIDE))
    rows[f"pose, skin and render at {FRAME_SIDE}² (target 1000 frames/s)"] = f"{1000 / timed(frame):.0f} frames/s"
    print(f"\n{torch.cuda.get_device_name(device) if device.type == 'cuda' else 'CPU'}, torch {torch.__version__}")
    for label, value in rows.items():
        print(f"| {label} | {value} |")

    phase = replace(plan_phases(course.train, course.side)[-1], steps=range(10**7), alignments=0)
    trainer, numbers = Trainer(course, phase, replace(person, template=avatar.body.template), poses), itertools.count()

    def step() -> None:
        trainer.step(next(numbers))

    for _ in range(2 * len(poses)):  # a GPU runs each view once, then records it
        step()
    print(f"| a step at full size | {timed(step):.2f} ms |")
    for name, action, calls in ("step", step, 50), ("frame", frame, 50), ("alignment", trainer.align, 1):
        print(f"\n{name}. ", end="")
        show_profile(action, device, min(calls, 3) if tiny else calls)
