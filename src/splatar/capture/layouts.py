"""Recognising a subject's folder by the names in it. Nothing is opened, so planning stays quick."""

from collections.abc import Collection
from pathlib import Path

from splatar.capture.rig.folders import CALIBRATION_FILE, NeRSembleFolder
from splatar.errors import SplatarError
from splatar.formats.capture import Layout

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv"),
    *(".mpg", ".mpeg", ".mts", ".m2ts", ".ts", ".3gp", ".ogv", ".mxf", ".gif"),
}
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".heic", ".heif", ".avif"}
RIG_LAYOUTS = ("rig", "nersemble")

_EXAVATAR_MARKS = ("frame_list_all.txt", "frame_list_train.txt", "cam_params", "smplx_optimized")
_EXAVATAR_ADDITIONS = (
    *("masks/*", "keypoints_whole_body/*", "smplx_init/*", "flame_init/**/*.json"),
    *("smplx_optimized/*.json", "smplx_optimized/smplx_params*/*"),
)
# What the frames stage reads, beside images or a video lying in the folder itself.
_READ: dict[Layout, tuple[str, ...]] = {
    "video": ("masks/*",),
    "rig": (CALIBRATION_FILE, "sparse/**/*", "videos/*", "backgrounds/*", "masks/*/*"),
    "images": ("images/*", "frames/*", "masks/*", "sparse/**/*"),
    "neuman": ("images/*", "segmentations/*", "sparse/**/*", "*_split.txt", *_EXAVATAR_ADDITIONS),
    "exavatar": ("frames/*", "frame_list_*.txt", "cam_params/*", "sparse/**/*", *_EXAVATAR_ADDITIONS),
    "xhumans": (
        *("gender.txt", "mean_shape_smplx.npy", "*/*/SMPLX/*.pkl", "*/*/render/cameras.npz"),
        *("*/*/render/image/*", "*/*/render/depth/*", "*/*/render/flame_init/**/*.json"),
    ),
}


def visible(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise SplatarError(f"Cannot read {folder}: {error.strerror}.") from error


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    entries = visible(folder) if folder.is_dir() else []
    return [entry for entry in entries if entry.suffix.lower() in suffixes and not entry.is_dir()]


def images_of(folder: Path) -> list[Path]:
    """The pictures of a plain folder: those in its `images/` or `frames/`, or else its own."""
    candidates = (files_in(folder / name, IMAGE_SUFFIXES) for name in ("images", "frames", ""))
    return next(filter(None, candidates), [])


def rig_videos(folder: Path) -> list[Path]:
    return files_in(folder / "videos", VIDEO_SUFFIXES) or files_in(folder, VIDEO_SUFFIXES)


def video_of(source: Path) -> Path:
    """The video of a source whose layout is `video`."""
    video, *others = files_in(source, VIDEO_SUFFIXES) or [source]
    if others:
        raise SplatarError(
            f"{source} holds more than one video ({video.name}, {others[0].name}{', ...' if others[1:] else ''}); "
            "give each its own folder, or name the videos themselves. "
            f"If they are of one take from several cameras, add their {CALIBRATION_FILE}."
        )
    return video


def recognise(source: Path) -> Layout | None:
    """The layout of one subject's file or folder, or None if the folder is not one."""
    if not source.is_dir():
        return "video"
    if (source / "images").is_dir() and (source / "segmentations").is_dir():
        return "neuman"
    if any(source.glob("train/*/render")):
        return "xhumans"
    if (source / "frames").is_dir() and any((source / name).exists() for name in _EXAVATAR_MARKS):
        return "exavatar"
    videos = rig_videos(source)
    if (videos and (source / CALIBRATION_FILE).exists()) or (videos[1:] and (source / "sparse").is_dir()):
        return "rig"
    if NeRSembleFolder.at(source):
        return "nersemble"
    if files_in(source, VIDEO_SUFFIXES):
        return "video"
    return "images" if len(images_of(source)) > 1 else None


def source_files(source: Path) -> list[Path]:
    """Every file that decides the subject's capture."""
    layout = recognise(source)
    if not source.is_dir() or not layout:
        return [source]
    if layout == "nersemble" and (folder := NeRSembleFolder.at(source)):
        return sorted(filter(Path.is_file, set(folder.files())))
    own = files_in(source, {"video": VIDEO_SUFFIXES, "rig": VIDEO_SUFFIXES, "images": IMAGE_SUFFIXES}.get(layout, ()))
    inner = (path for pattern in _READ[layout] for path in source.glob(pattern))
    return sorted({*own, *(path for path in inner if not path.name.startswith(".") and path.is_file())})


def supplies(source: Path, ignore: Collection[str] = ()) -> set[str]:
    """Which of masks, cameras, keypoints, poses, first_poses and first_faces the folder holds, and are wanted."""
    layout = recognise(source)
    folders = {"masks": ["masks"]}
    if layout != "video":
        folders["cameras"] = ["sparse", "cam_params"] if layout == "exavatar" else ["sparse"]
    if layout in ("neuman", "exavatar"):
        folders |= {"keypoints": ["keypoints_whole_body"], "poses": ["smplx_optimized/smplx_params"]}
        folders |= {"first_poses": ["smplx_init"], "first_faces": ["flame_init/flame_params"]}
    found = {part for part, names in folders.items() if any(any((source / name).glob("*")) for name in names)}
    if layout == "xhumans":
        faces = all((take / "flame_init").is_dir() for take in source.glob("*/*/render"))
        found = {"masks", "cameras", "poses", *(["first_faces"] if faces else [])}
    if layout in RIG_LAYOUTS:
        masks = (
            ("masks/*/*",) if layout == "rig" else (f"{above}frame_*/alpha_map*/*" for above in ("", "sequences/*/"))
        )
        found = {"cameras", *(["masks"] if any(any(source.glob(pattern)) for pattern in masks) else [])}
    found -= {*ignore, *(["first_poses", "first_faces"] if "poses" in ignore else [])}
    return found if "cameras" in found else found - {"poses"}  # Poses hold only for the cameras they were fitted with.
