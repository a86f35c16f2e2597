"""Whether COLMAP's binary files hold what their counts say. Its own reader would go on for ever past their end."""

from pathlib import Path

# After their count, records have: so many bytes, perhaps a name, then a count of so many bytes, of items of a size.
_RECORDS = {"images.bin": (64, True, 8, 24), "points3D.bin": (43, False, 8, 8), "frames.bin": (64, False, 4, 16)}
_SHORTEST = {"cameras.bin": 48, "rigs.bin": 8}  # bytes in a record


def check_counts(folder: Path) -> None:
    """Raises ValueError."""
    for path in (path for name in (*_RECORDS, *_SHORTEST) if (path := folder / name).is_file()):
        data = path.read_bytes()
        count = int.from_bytes(data[:8], "little")
        if path.name in _SHORTEST:
            fits = 8 + count * _SHORTEST[path.name] <= len(data)
        else:
            fits = _end(data, count, *_RECORDS[path.name]) == len(data)
        if not fits:
            raise ValueError(f"{path.name} does not hold its {count} records")


def _end(data: bytes, count: int, fixed: int, named: bool, counter: int, item: int) -> int:
    end = 8
    for _ in range(count):
        if (end := end + fixed) > len(data):
            break
        end = data.index(0, end) + 1 if named else end
        end += counter + item * int.from_bytes(data[end : end + counter], "little")
    return end
