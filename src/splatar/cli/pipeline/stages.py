"""The table of stages. Their commands, recipes and source hashes are all derived from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

FRAMES = {"frames": "The folder that `frames` wrote."}
LANDMARKS = {"landmarks": "The folder that `landmarks` wrote."}
MASKS = {"masks": "The folder that `masks` wrote."}
PERCEPTION = FRAMES | LANDMARKS | MASKS
CAMERAS = {"cameras": "The file that `cameras` wrote."}
FIT = {"fit": "The folder that `fit` wrote."}
AVATAR = {"avatar": "The avatar that `train` wrote."}
_REGRESSORS = {"deca": "Guess each frame's face with DECA.", "hand4whole": "Guess each frame's pose with Hand4Whole."}
MOTION = {"motion": "The motion that `train` wrote."}
TRAINED_CAMERAS = {"cameras": "The cameras that `train` wrote."}
HISTORY = {"history": "The curves that `train` wrote."}
EVALUATION = {"evaluation": "The folder that `evaluate` wrote."}
CARICATURE = {"caricature": "The folder that `caricature` wrote."}


@dataclass(frozen=True)
class Stage:
    """A library function. Each path, section and extra below is one of its keyword arguments."""

    name: str
    summary: str
    module: str
    function: str
    inputs: Mapping[str, str] = field(default_factory=dict)  # argument: help
    optional_inputs: Mapping[str, str] = field(default_factory=dict)  # passed only when they are given
    outputs: Mapping[str, str] = field(default_factory=dict)
    marker: str | None = None  # if the output is a folder, a file that is always in it
    sections: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()  # of: body, threads, name, benchmarks
    libraries: tuple[str, ...] = ()  # those whose data decides the result

    def argument(self, section: str) -> str:
        """The keyword that takes a section: its name, or `NAME_settings` where a path or an extra has that name."""
        return f"{section}_settings" if section in (*self.inputs, *self.optional_inputs, *self.extras) else section


STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "frames",
            "Decode the video and choose the held-out frames.",
            "splatar.capture.frames",
            "extract_frames",
            inputs={"video": "A video, a folder of images, or a dataset's subject."},
            outputs={"out": "A folder for the frames and capture.json."},
            marker="capture.json",
            sections=("frames", "split"),
            extras=("threads",),
        ),
        Stage(
            "keypoints",
            "Find the person's 133 COCO-WholeBody points in every frame.",
            "splatar.perceive.wholebody",
            "detect_keypoints",
            inputs=FRAMES,
            outputs={"out": "The .npy file to write."},
            sections=("landmarks", "device"),
            extras=("threads",),
        ),
        Stage(
            "landmarks",
            "Find the body, hands and face in every frame.",
            "splatar.perceive.landmarks",
            "detect_landmarks",
            inputs=FRAMES,
            optional_inputs={"keypoints": "The file that `keypoints` wrote."},
            outputs={"out": "A folder for observations.npz and the rough masks."},
            marker="observations.npz",
            extras=("threads",),
            libraries=("mediapipe",),
        ),
        Stage(
            "cameras",
            "Find out whether the camera moves, and recover its path.",
            "splatar.perceive.cameras",
            "estimate_cameras",
            inputs=FRAMES | LANDMARKS,
            outputs={"out": "The JSON file to write."},
            sections=("cameras",),
            extras=("threads",),
            libraries=("pycolmap",),
        ),
        Stage(
            "sam",
            "Find the person's outline with Segment Anything.",
            "splatar.perceive.sam",
            "segment_frames",
            inputs=FRAMES | LANDMARKS,
            outputs={"out": "A folder for the masks."},
            marker="model.txt",
            sections=("masks", "device"),
        ),
        Stage(
            "masks",
            "Cut the person out of every frame.",
            "splatar.perceive.masks",
            "refine_masks",
            inputs=FRAMES | LANDMARKS | CAMERAS,
            optional_inputs={"sam": "The folder that `sam` wrote."},
            outputs={"out": "A folder for the masks."},
            marker="masks.json",
            extras=("threads",),
        ),
        Stage(
            "body",
            "Bake the body model, unless it is in the cache.",
            "splatar.cli.pipeline.cache",
            "note_body",
            outputs={"out": "A text file that gets the model's path."},
            sections=("body",),
        ),
        *(
            Stage(
                name,
                summary,
                "splatar.cli.pipeline.regressors",
                f"run_{name}",
                inputs=FRAMES | LANDMARKS,
                outputs={"out": "The .npz file to write."},
                sections=("regressors", "device"),
            )
            for name, summary in _REGRESSORS.items()
        ),
        Stage(
            "fit",
            "Fit the body's shape and poses to the landmarks and masks.",
            "splatar.fit.stage",
            "fit_body",
            inputs=PERCEPTION | CAMERAS,
            optional_inputs={name: f"The file that `{name}` wrote." for name in _REGRESSORS},
            outputs={"out": "A folder for the shape, poses and cameras."},
            marker="fit.json",
            sections=("fit", "subject", "device"),
            extras=("body",),
        ),
        Stage(
            "train",
            "Train the avatar.",
            "splatar.train.stage",
            "train_avatar",
            inputs=PERCEPTION | FIT,
            outputs={
                "out_avatar": "The avatar to write.",
                "out_motion": "The refined motion to write.",
                "out_cameras": "Where to write the cameras that go with the motion.",
                "out_history": "The training curves to write.",
                "checkpoint": "Where to keep the state that a killed run resumes from.",
            },
            sections=("avatar", "field", "loss", "scene", "train", "device"),
            extras=("body",),
        ),
        Stage(
            "evaluate",
            "Render and score the held-out frames.",
            "splatar.evaluate.stage",
            "evaluate_avatar",
            inputs=PERCEPTION | AVATAR | MOTION | TRAINED_CAMERAS,
            outputs={"out": "A folder for the renders and metrics.json."},
            marker="metrics.json",
            sections=("eval", "loss", "device"),
        ),
        Stage(
            "turntable",
            "Render the avatar from all sides.",
            "splatar.motion.turntable",
            "render_turntable",
            inputs=AVATAR,
            outputs={"out": "The video to write."},
            sections=("turntable", "device"),
        ),
        Stage(
            "compare",
            "Compare the variants of a study.",
            "splatar.evaluate.study",
            "compare_variants",
            inputs={"study": "The study's YAML file.", "variants": "The folder of its trained and scored variants."},
            outputs={"out": "A folder for the table and the pictures."},
            marker="table.csv",
        ),
        Stage(
            "caricature",
            "Exaggerate the head, and retrain its splats.",
            "splatar.caricature.stage",
            "make_caricature",
            inputs=PERCEPTION | FIT | AVATAR | MOTION | TRAINED_CAMERAS | HISTORY,
            outputs={"out": "A folder for the caricature's avatar."},
            marker="summary.json",
            sections=("caricature", "device"),
            extras=("body",),
        ),
        Stage(
            "report",
            "Write the report.",
            "splatar.evaluate.report",
            "write_report",
            inputs=PERCEPTION | FIT | AVATAR | HISTORY | EVALUATION,
            optional_inputs=CARICATURE,
            outputs={"out": "The HTML file to write."},
            extras=("name", "body", "benchmarks"),
        ),
        Stage(
            "caricature_eval",
            "Score the caricature on the held-out frames.",
            "splatar.evaluate.caricature.scoring",
            "score_caricature",
            inputs=PERCEPTION | AVATAR | TRAINED_CAMERAS | EVALUATION | CARICATURE,
            outputs={"out": "The JSON file to write."},
            sections=("caricature_eval", "device"),
        ),
        Stage(
            "caricature_compare",
            "Compare the caricature's ablations.",
            "splatar.evaluate.caricature.ablations",
            "compare_caricatures",
            inputs={"variants": "The folder with a folder for each ablation."},
            outputs={"out": "A folder for the table and the sheet."},
            marker="table.csv",
        ),
        Stage(
            "animation",
            "Render one of the animations that the settings list.",
            "splatar.cli.driving",
            "make_animation",
            inputs=AVATAR,
            optional_inputs={"driver": "A fit or a motion to play.", "face_driver": "Likewise, for the face."},
            outputs={"out": "The video to write."},
            sections=("animation", "body", "device"),
        ),
        Stage(
            "exports",
            "Write the avatar for other programs.",
            "splatar.export.files",
            "export_file",
            inputs=AVATAR,
            optional_inputs={"motion": "A motion for a .glb or .html file to carry."},
            outputs={"out": "The .ply, .spz, .glb or .html file to write."},
        ),
    )
}
