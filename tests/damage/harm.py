"""Seeded ways to damage a file, and the law that every reader keeps."""

import io
import random
import re
import resource
import zipfile
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from splatar.errors import SplatarError

# Each reader gets the first count of damaged files in every run, and the second in `make test-slow`.
rounds = pytest.mark.parametrize("rounds", [30, pytest.param(300, marks=pytest.mark.slow)])

_WORDS = [b"", b"0", b"-1", b"nan", b"inf", b"1e38", b"1e-40", b"1e999", b"2000000000", b"9" * 30, b"9" * 5000]
_WORDS += [b"{", b"}", b"[" * 3000, b'"', b"\0", b"\n", b"~nobody-at-all/", "é²".encode(), b"a." * 3000, b"*a", b"[]"]
_NUMBERS = [b"\xff" * 4, b"\xff" * 8, b"\0" * 8, b"\xff\xff\xff\x7f", b"\0\0\0\x40", b"\0\0\xc0\x7f"]


def harm_bytes(data, chance):
    """Cut, overwritten, or with a word or a stretch changed. Half of the harm is near the start, where headers are."""
    at = chance.randrange(max(1, min(len(data), chance.choice([200, len(data)]))))
    words = list(re.finditer(chance.choice([rb"-?\d[\d.]*", rb"[\w.-]+", rb"[^\n]*\n"]), data[at : at + 500]))
    match chance.randrange(8):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + chance.randbytes(1) + data[at + 1 :]
        case 2:
            return data[:at] + (number := chance.choice(_NUMBERS)) + data[at + len(number) :]
        case 3:
            return data[:at] + data[at : at + chance.randrange(100)] * chance.choice([1, 50]) + data[at:]
        case 4:
            return data[:at] + data[at + chance.randrange(1, 100) :]
    start, end = chance.choice(words[:8]).span() if words else (0, 0)
    return data[: at + start] + chance.choice(_WORDS) + data[at + end :]


def harm_array(array, chance):
    """Another shape, type or content."""
    spoiled = array.copy()
    if array.size and array.dtype.kind in "if":
        whole = array.dtype.kind == "i"
        values = [-1, 0, np.iinfo(array.dtype).max] if whole else [np.nan, np.finfo(array.dtype).max, -6e4, 1e-40, 0]
        spoiled.flat[chance.choice([0, -1, slice(None)])] = chance.choice(values)
    rows = np.atleast_1d(array)
    shapes = [rows[:0], rows[:1], rows[:-1], rows[..., :-1], rows[None], rows.T, rows.ravel(), np.tile(rows, 2)]
    kinds = [np.ones(array.shape, kind) for kind in (np.int64, np.float32, np.uint8, bool)]
    return chance.choice([spoiled, chance.choice(shapes), chance.choice(kinds)]).copy()


def harm_archive(data, chance):
    """An `.npz` whose checksums are right, but one of whose arrays is not."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name, way, changed = chance.choice(list(members)), chance.randrange(8), io.BytesIO()
    array = np.load(io.BytesIO(members[name]))
    if way == 0:
        return harm_bytes(data, chance)
    if way == 1:
        changed.write(harm_bytes(members[name], chance))
    elif way == 2:
        claim = {"descr": chance.choice(["<f4", "<U0"]), "fortran_order": False, "shape": (10**10,)}
        np.lib.format.write_array_header_1_0(changed, claim)
    elif way == 3:
        np.save(changed, np.ones(array.shape, chance.choice(["U3", ">f8", "c8", "O", "f4,f4"])))
    else:
        np.save(changed, harm_array(array, chance))
    with zipfile.ZipFile(whole := io.BytesIO(), "w") as archive:
        for key, content in (members | {name: changed.getvalue()}).items():
            archive.writestr(key, content)
    return whole.getvalue()


@contextmanager
def little_memory():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def assert_survives(path, read, rounds, harm=harm_bytes):
    """Each damaged form of the sound file at `path` is read, or refused in one sentence, in little memory."""
    read(path)
    sound, faults, refusals = path.read_bytes(), {}, 0
    for seed in range(rounds):
        path.write_bytes(harm(sound, random.Random(seed)))
        try:
            with little_memory():
                read(path)
        except SplatarError as error:
            refusals += 1
            if "\n" in str(error) or len(str(error)) > 600 or isinstance(error.__cause__, MemoryError):
                faults.setdefault(f"{str(error)[-100:]!r}, from {type(error.__cause__).__name__}", seed)
        except Exception as error:
            faults.setdefault(repr(error)[:100], seed)
    assert not faults, "\n".join(f"seed {seed}: {fault}" for fault, seed in faults.items())
    assert refusals
