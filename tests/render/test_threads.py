"""Kernels respect torch's thread count, and their cache sees the modules compiled into them."""

import subprocess
import sys


def python(code, folder):
    return subprocess.run([sys.executable, "-B", "-c", code], cwd=folder, check=True, capture_output=True).stdout


def test_drawing_keeps_the_thread_count_given_to_torch(tmp_path):
    code = """
import numba, torch
from splatar.render.triangles import rasterize_triangles
torch.set_num_threads(1)
rasterize_triangles(torch.eye(3), torch.tensor([[0, 1, 2]]), torch.eye(4), torch.eye(3), 4, 4)
print(torch.get_num_threads(), numba.get_num_threads())
"""
    assert python(code, tmp_path).split() == [b"1", b"1"]


def test_editing_an_included_module_recompiles_the_kernel(tmp_path):
    (tmp_path / "user.py").write_text("""
import constants
from splatar.render.threads import kernel

@kernel(includes=[constants])
def answer():
    return constants.ANSWER
""")
    for answer in 1, 2:
        (tmp_path / "constants.py").write_text(f"ANSWER = {answer}\n")
        assert int(python("import user; print(user.answer())", tmp_path)) == answer
