"""Short names for what a file or folder was made from."""

import hashlib
import os


def short_digest(content: str | bytes | os.PathLike[str]) -> str:
    return hashlib.sha256(os.fsencode(content)).hexdigest()[:16]
