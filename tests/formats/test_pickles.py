"""Pickled arrays read as they were written, and nothing in a pickle runs."""

import pickle
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from splatar.errors import SplatarError
from splatar.formats.pickles import load_pickle

GRID = np.arange(6.0).reshape(2, 3)
CONTENT = {
    "rows": GRID,
    "columns": np.asfortranarray(GRID),
    "swapped": GRID.astype(">i4"),
    "empty": np.zeros((0, 3)),
    "nested": OrderedDict(items=[np.float32(1.5), (True, None, "é"), np.array(["ab"])]),
}


@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol(tmp_path, protocol):
    matrices = {"csc": sparse.csc_matrix(GRID), "csr": sparse.csr_matrix(GRID)}
    (path := tmp_path / "file.pkl").write_bytes(pickle.dumps(CONTENT | matrices, protocol))
    np.testing.assert_equal(load_pickle(path), CONTENT | dict.fromkeys(matrices, GRID))


def test_python_2_wrote_an_arrays_bytes_as_text(tmp_path):
    (path := tmp_path / "file.pkl").write_bytes(
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I2\nt"
        b"cnumpy\ndtype\n(S'u1'\nI0\nI1\ntR(I3\nS'|'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\xff\\x01'\ntb."
    )
    assert load_pickle(path).tolist() == [255, 1]


@pytest.mark.parametrize("content", [GRID, CONTENT])
def test_npy_files(tmp_path, content):
    with (path := tmp_path / "file.NPY").open("wb") as file:
        np.save(file, content)
    np.testing.assert_equal(load_pickle(path), content)


def test_code_is_refused_and_not_run(tmp_path):
    class Touching:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (path := tmp_path / "file.pkl").write_bytes(pickle.dumps({"v_template": Touching()}))
    with pytest.raises(SplatarError, match="only arrays"):
        load_pickle(path)
    assert not (tmp_path / "touched").exists()


def test_a_file_cut_anywhere_gets_a_sentence(tmp_path):
    whole, path = pickle.dumps(CONTENT, 2), tmp_path / "file.pkl"
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(SplatarError, match=r"file\.pkl"):
            load_pickle(path)
