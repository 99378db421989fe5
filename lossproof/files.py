"""Writes output files: all of them or none, and never over someone's work.

A note of each file written is kept in the cache folder. A file with no note, or one changed
since, is someone's work.
"""

from __future__ import annotations

import hashlib
import os
import secrets
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from derive.errors import BadInput
from proofs.cache import cache_folder


def write_files(files: Mapping[Path, str | bytes], *, force: bool = False) -> None:
    contents = {path: c.encode() if isinstance(c, str) else c for path, c in files.items()}
    drafts: dict[Path, Path] = {}
    path = Path()
    try:
        for path, content in contents.items():
            if path.is_dir():
                raise BadInput(f"{path} is a folder; give the name of a file")
            if not force and path.is_file() and path.read_bytes() != content:
                refuse_foreign([path])
        for path, content in contents.items():
            if path.exists() and not path.is_file():  # such as /dev/stdout
                path.write_bytes(content)
                continue
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = target.with_name(f".lossproof-{secrets.token_hex(8)}")
            drafts[target].write_bytes(content)
            _take_note(target, content)
        for path, draft in drafts.items():
            os.replace(draft, path)
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}") from None
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def refuse_foreign(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_file() and not _note(path.resolve(), path.read_bytes()).exists():
            raise BadInput(
                f"{path} exists, and lossproof did not write it or it was edited since; "
                "choose another place, or replace it with --force"
            )


def _note(path: Path, content: bytes) -> Path:
    digest = hashlib.sha256(os.fsencode(path) + b"\0" + content).hexdigest()
    return cache_folder() / "written" / digest[:32]


def _take_note(path: Path, content: bytes) -> None:
    with suppress(OSError):  # without a note, a later run only asks for --force
        note = _note(path, content)
        note.parent.mkdir(parents=True, exist_ok=True)
        note.touch()
