"""Typed JSON files."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from splatar.errors import SplatarError
from splatar.formats.atomic import write_text


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def save(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise SplatarError(f"Cannot read {path}: {error.strerror}.") from error
        except (ValidationError, UnicodeDecodeError) as error:
            raise SplatarError(f"{path} is damaged, or is not a splatar {cls.__name__} file.") from error
