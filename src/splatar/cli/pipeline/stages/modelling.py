"""The stages that fit the body and train the avatar."""

from splatar.cli.pipeline.stages.stage import CAMERAS, FIT, FRAMES, LANDMARKS, PERCEPTION, Stage

_REGRESSORS = {"deca": "Guess each frame's face with DECA.", "hand4whole": "Guess each frame's pose with Hand4Whole."}

ROWS = (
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
        beside=("scene.ply",),
        sections=("avatar", "field", "loss", "scene", "train", "device"),
        extras=("body",),
    ),
)
