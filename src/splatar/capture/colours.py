"""The ffmpeg filters that bring a video's pictures to a size, in ordinary 8-bit RGB."""

from pathlib import Path

import ffmpeg
import imageio_ffmpeg
import numpy as np

from splatar.capture.probe import Picture

_HDR = ("smpte2084", "arib-std-b67")  # PQ and HLG
_WIDE_PRIMARIES = ("bt2020", "smpte431", "smpte432")  # the last is Display P3
_FULL_HD = 1920
_NODES = 48  # along each side of the colour table
# For ordinary 8-bit video, ffmpeg's default conversion gives the very pixels that OpenCV and other readers see.
# With `accurate_rnd`, or combined with resizing, the result is about one level brighter than theirs.
_COMMON_CONVERSION = "scale=flags=bicubic,format=rgb24"
# HDR's reference white, 203 cd/m², becomes 1; Möbius keeps colours below its knee and rolls off the highlights.
# With `agamma`, HLG's display gamma would act on each channel and not on the luminance, which oversaturates.
_TONE_MAP = (
    "zscale=tin={transfer}:pin={primaries}:t=linear:p=bt709:npl=203:agamma=0,"
    "tonemap=mobius:param=0.6:desat=0:peak=4.9,zscale=t=bt709:agamma=0"
)
_NARROW = "zscale=tin=bt709:pin={primaries}:t=bt709:p=bt709:agamma=0"


def _write_table(filters: str, path: Path) -> None:
    """What `filters` make of a grid of colours, as a .cube file. Looking pixels up in it is three times as fast."""
    blue, green, red = np.indices((_NODES,) * 3, "<f4") / np.float32(_NODES - 1)
    planes = {"format": "rawvideo", "pix_fmt": "gbrpf32le"}
    command = ffmpeg.input("pipe:", s=f"{_NODES**2}x{_NODES}", **planes).output("pipe:", vf=filters, **planes)
    mapped = command.run(imageio_ffmpeg.get_ffmpeg_exe(), input=np.stack([green, blue, red]).tobytes(), quiet=True)[0]
    colours = np.frombuffer(mapped, "<f4").reshape(3, -1)[[2, 0, 1]].T.clip(0, 1)
    path.write_text(f"LUT_3D_SIZE {_NODES}\n" + "%.4f %.4f %.4f\n" * len(colours) % tuple(colours.ravel().tolist()))


def to_rgb(picture: Picture, width: int, height: int, folder: Path) -> list[str]:
    """ffmpeg must run in `folder`, where the filters keep what they read."""
    hdr, wide = picture.transfer in _HDR, picture.primaries in _WIDE_PRIMARIES
    if not (hdr or wide or max(picture.width, picture.height) > _FULL_HD):
        exact = f"scale={width}:{height}:flags=bicubic+accurate_rnd+full_chroma_int+full_chroma_inp,format=rgb24"
        return [_COMMON_CONVERSION, exact] if picture.pixel_format in ("yuv420p", "yuvj420p") else [exact]

    # zimg is several times as fast, but guesses no tag, and takes no half of a chroma sample.
    matrix = "bt2020nc" if hdr or picture.primaries == "bt2020" else "bt470bg"
    zeroed = picture.matrix == "gbr" and picture.pixel_format.startswith("yuv")  # An encoder left the tag at 0.
    filters = [f"setparams=colorspace={matrix}"] if picture.matrix == "unknown" or zeroed else []
    filters += ["format=yuv444p16le|gbrp16le"] if picture.width % 2 or picture.height % 2 else []
    filters += [f"zscale=w={width}:h={height}:f=bicubic:m=gbr:r=pc"]
    if hdr or wide:
        primaries = picture.primaries if wide or picture.primaries == "bt709" else "bt2020"
        recolour = (_TONE_MAP if hdr else _NARROW).format(transfer=picture.transfer, primaries=primaries)
        _write_table(recolour, folder / "colours.cube")
        filters += ["format=gbrp16le,lut3d=colours.cube,zscale"]
    return [*filters, "format=gbrp,format=rgb24"]
