"""A Live Link Face file."""

HEADER = "Timecode,BlendShapeCount,MouthSmileLeft,EyeLookOutLeft,HeadYaw,HeadPitch,HeadRoll"


def take(start=(12, 0, 0), rate=60, step=2, lost=()):
    """Two seconds in which the smile grows from 0 to 1, while the head turns."""
    lines, first = [HEADER], ((start[0] * 60 + start[1]) * 60 + start[2]) * rate
    for frame in range(0, 2 * rate + 1, step):
        (seconds, rest), share = divmod(first + frame, rate), frame / 2 / rate
        timecode = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}:{rest:02}.595"
        lines.append(f"{timecode},0" if frame in lost else f"{timecode},61,{share},0.5,{share - 0.5},0,0")
    return "\n".join(lines) + "\n"
