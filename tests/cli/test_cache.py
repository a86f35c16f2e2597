"""An entry of the cache is made once, and again whenever it is not as it was made."""

from splatar.cli.pipeline.cache import cached
from splatar.formats.atomic import write_text


def test_a_damaged_entry_is_made_again(tmp_path):
    entry, made = tmp_path / "key" / "model", []

    def read():
        return cached(entry, lambda path: made.append(write_text(path, "content"))).read_text()

    assert (read(), read(), len(made)) == ("content", "content", 1)
    for count, damage in enumerate(["", "cont", "cOntent"], 2):
        entry.write_text(damage)
        assert (read(), read(), len(made)) == ("content", "content", count)
