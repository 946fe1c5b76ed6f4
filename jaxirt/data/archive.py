"""The one file format for results: a zip of a JSON header and NumPy arrays. See docs/saving.md."""

import contextlib
import io
import json
import math
import os
import secrets
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

FORMAT, VERSION = "jaxirt", 1
HEADER = "header.json"
MAX_BYTES = 2**31


def write_archive(
    path: str | os.PathLike, kind: str, meta: dict, arrays: Mapping[str, np.ndarray]
) -> None:
    """`meta` may hold None, booleans, numbers, text, lists, tuples and dicts with such keys."""
    header = {"format": FORMAT, "version": VERSION, "kind": kind, "meta": _tagged(meta)}
    members = {HEADER: json.dumps(header, allow_nan=False).encode()}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), np.asarray(array), allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    _require_room(path, sum(map(len, members.values())))
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            # A `ZipInfo` has a fixed date, so equal results give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def read_archive(path: str | os.PathLike) -> tuple[str, dict, dict[str, np.ndarray]]:
    """The kind, `meta` and arrays that were written. Nothing in the file is run."""
    with open(path, "rb") as file:
        with intact(path):
            archive = zipfile.ZipFile(file)
        _require_room(path, sum(member.file_size for member in archive.infolist()))
        with intact(path):
            header = json.loads(archive.read(HEADER), object_hook=_untagged)
            if header["format"] != FORMAT:
                raise KeyError(FORMAT)
            newer = header["version"] > VERSION
        if newer:
            raise ValueError(
                f"{path} has format version {header['version']}, from a newer jaxirt; this one "
                f"reads up to version {VERSION}. Upgrade jaxirt."
            )
        with intact(path):
            arrays = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
                if name.endswith(".npy")
            }
            return header["kind"], header["meta"], arrays


@contextlib.contextmanager
def intact(path: str | os.PathLike) -> Iterator[None]:
    """Turn whatever a broken file sets off into one message."""
    unreadable = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError
    try:
        yield
    except (*unreadable, LookupError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is not a file that jaxirt saved, or it is damaged or cut short ({error!r})."
        ) from None


@contextlib.contextmanager
def replacing(path: str | os.PathLike) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is whole and on disk."""
    path = Path(path).resolve()
    if not path.parent.is_dir() or path.is_dir():
        raise ValueError(f"Cannot write {path}: name a file in a folder that exists.")
    scratch = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        scratch.touch(path.stat().st_mode if path.exists() else 0o666, exist_ok=False)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _require_room(path: str | os.PathLike, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"{path} would take {size / 2**30:,.1f} GiB, and the limit is 2 GiB.")


def _tagged(value: Any) -> Any:
    """What JSON lacks becomes an object with one key: `$tuple`, `$dict` or `$float`."""
    match value:
        case np.number() | np.bool_():
            return _tagged(value.item())
        case float() if not math.isfinite(value):
            return {"$float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [_tagged(x) for x in value]
        case tuple():
            return {"$tuple": _tagged(list(value))}
        case dict() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _tagged(x) for key, x in value.items()}
        case dict():
            return {"$dict": _tagged([list(pair) for pair in value.items()])}
    raise ValueError(f"The label {value!r} cannot be saved. Use text, numbers or tuples of them.")


def _untagged(value: dict) -> Any:
    for tag, kind in (("$tuple", tuple), ("$dict", dict), ("$float", float)):
        if tag in value:
            return kind(value[tag])
    return value
