"""Writing results so that nothing is lost or left half written."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import secrets
import textwrap
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from bnn.errors import BnnError
from bnn.progress import note

StrPath = str | os.PathLike[str]


def cache_folder() -> Path:
    """Where downloads and compiled simulators are kept. `BNN_CACHE` overrides it."""
    import platformdirs

    return Path(os.environ.get("BNN_CACHE") or platformdirs.user_cache_dir("bnn-kit"))


def recall(shelf: str, key: str) -> bytes | None:
    """What `remember` kept, if it is still there."""
    try:
        return (cache_folder() / shelf / key).read_bytes()
    except OSError:
        return None


def remember(shelf: str, key: str, content: bytes, kept: int = 2000) -> None:
    """A shelf keeps its newest `kept` files. A cache that cannot be written only costs time."""
    with contextlib.suppress(BnnError, OSError):
        write_file(path := cache_folder() / shelf / key, content)
        if len(files := list(path.parent.iterdir())) > kept:
            for file in sorted(files, key=lambda file: file.stat().st_mtime)[:-kept]:
                file.unlink()


def weights_folder() -> Path:
    """The shipped networks and recipes: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / "weights" if (package / "weights").is_dir() else package.parent / "weights"


def file_or_shipped(source: StrPath, shipped: Mapping[str, Path], kind: str, suffix: str) -> Path:
    """The user's file if there is one, or else the shipped file of that name."""
    if Path(source).is_file():
        return Path(source)
    if str(source) not in shipped:
        raise BnnError(
            f"There is no {kind} file {source}. Give a {suffix} file, or one of: "
            f"{', '.join(shipped)}."
        )
    return shipped[str(source)]


def digest(content: str | bytes) -> str:
    return hashlib.sha256(_as_bytes(content)).hexdigest()


@cache
def code_digest() -> str:
    """Of the kit's own code and templates, which in a checkout can change within a version."""
    paths = sorted(Path(__file__).parent.rglob("*"))
    return digest("".join(n.read_text("utf-8") for n in paths if n.suffix in (".py", ".j2")))


def write_file(path: StrPath, content: str | bytes) -> None:
    """Replace a file in one step, creating its folder."""
    _write_together({Path(path): _as_bytes(content)})


def write_folder(folder: StrPath, files: Mapping[str, str | bytes], job: str) -> list[Path]:
    """Write generated files into a folder that may hold someone else's.

    A ledger records what this kind of `job` wrote. Only files that still match it are replaced, or
    removed when they are no longer generated. A clash with any other file is refused before
    anything is written.
    """
    folder = Path(folder)
    contents = {name: _as_bytes(content) for name, content in files.items()}
    ours = check_folder(folder, contents, job)
    # Someone else's file stays theirs, even if it has the very bytes that we would write.
    written = {n: c for n, c in contents.items() if n in ours or not os.path.lexists(folder / n)}
    ledger = json.dumps({name: digest(content) for name, content in written.items()}, indent=1)
    _write_together(
        {folder / name: content for name, content in written.items()}
        | {_ledger(folder, job): ledger.encode() + b"\n"}
    )
    if stale := sorted(ours - contents.keys()):
        for name in stale:
            (folder / name).unlink()
        note(f"Removed what the earlier {job} left: {textwrap.shorten(', '.join(stale), 200)}")
    return [folder / name for name in contents]


def check_folder(folder: StrPath, contents: Mapping[str, str | bytes | None], job: str) -> set[str]:
    """Refuse what `write_folder` would; None is content not yet known. Gives its own files."""
    folder = Path(folder)
    ours = _unedited_files(folder, job)
    for name, content in contents.items():
        path = folder / name
        if obstacle := next((p for p in path.parents if p.exists() and not p.is_dir()), None):
            raise BnnError(f"{obstacle} is a file, where a folder is needed. Choose another place.")
        if name in ours or not os.path.lexists(path):
            continue
        if content is None or not path.is_file() or path.read_bytes() != _as_bytes(content):
            raise BnnError(
                f"{path} was edited or not written by bnn, and would be overwritten. "
                "Move it away, or choose another folder."
            )
    return ours


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _ledger(folder: Path, job: str) -> Path:
    return folder / f".bnn-{job}.json"


def _read_ledger(folder: Path, job: str) -> dict[str, str]:
    try:
        return dict(json.loads(_ledger(folder, job).read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def _unedited_files(folder: Path, job: str) -> set[str]:
    return {
        name
        for name, expected in _read_ledger(folder, job).items()
        # A ledger comes with the folder, so its names are not trusted to stay inside it.
        if (path := folder / name).resolve().is_relative_to(folder.resolve())
        and path.is_file()
        and digest(path.read_bytes()) == expected
    }


def _write_together(contents: Mapping[Path, bytes]) -> None:
    """Write every file under a temporary name first, so that a full disk changes none."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in contents.items():
            if path.exists() and not path.is_file():  # replacing would destroy a device or a pipe
                raise BnnError(f"{path} is not an ordinary file. Choose another place.")
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.parent / f".bnn-{secrets.token_hex(6)}.tmp"
            drafts[path].write_bytes(content)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise BnnError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()
