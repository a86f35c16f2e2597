"""A kernel is compiled once, and nothing that happens to the cache keeps it from running."""

import pytest
from numba import config

from splatar.render.threads import kernel


def double(number):
    return 2 * number


def is_compiled_for(number):
    """By a dispatcher that knows nothing yet, like that of a new process."""
    fresh = kernel(double)
    assert fresh(number) == 2 * number
    return bool(fresh.stats.cache_misses)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR")  # Numba reads it again whenever its environment has changed
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setenv("SPLATAR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_damaged_kernel_is_compiled_again_and_kept(cache):
    assert [is_compiled_for(1), is_compiled_for(2)] == [True, False]
    [file] = cache.glob("kernels/double-*")
    content = file.read_bytes()
    for damaged in b"", content[:1000] + bytes(500) + content[1500:]:
        file.write_bytes(damaged)
        assert [is_compiled_for(1), is_compiled_for(2)] == [True, False]
    assert is_compiled_for(1.5)


def test_kernels_run_where_no_cache_can_be_written(cache):
    cache.write_text("a file, where the folder should be")
    assert is_compiled_for(1)
