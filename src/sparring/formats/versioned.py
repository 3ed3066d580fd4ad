"""JSON files that carry a format version."""

import json
from pathlib import Path

from sparring.errors import InputError
from sparring.formats.settings import Model, validate
from sparring.formats.text import MEGABYTE, read_text


def read_versioned(path: Path, model: type[Model], newest: int) -> Model:
    try:
        values = json.loads(read_text(path, 16 * MEGABYTE))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    version = values.get("format") if isinstance(values, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path}: not one of sparring's files: it has no 'format' number")
    if version > newest:
        raise InputError(f"{path}: format {version} is from a newer sparring; this one reads up to {newest}")
    return validate(model, values, str(path), "key")
