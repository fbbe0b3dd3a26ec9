"""Writing a file so that a failure leaves an existing one whole."""

import os
import tempfile
import uuid
from pathlib import Path


def _is_stream(target: Path) -> bool:
    """Tell a pipe or a device, which must be written to, from a file, which is replaced."""
    return target.exists() and not target.is_file() and not target.is_dir()


def require_writable(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that cannot be written, before any work is done for it."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise IsADirectoryError(f"{str(target)!r} is a folder. Name a file, such as 'report.html'.")
    if _is_stream(target):
        return target
    folder = target.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(f"The folder {str(folder)!r} does not exist. Create it first.")
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise PermissionError(
            f"Cannot write in the folder {str(folder)!r}: {error.strerror}. Choose another."
        ) from None
    return target


def write_file(path: str | os.PathLike[str], content: str | bytes) -> Path:
    """Write to a temporary file in the same folder, then rename it. Text is written as UTF-8."""
    target = require_writable(path)
    encoded = content.encode() if isinstance(content, str) else content
    if _is_stream(target):
        target.write_bytes(encoded)
        return target
    destination = target.resolve()
    draft = destination.with_name(f".{uuid.uuid4().hex}{destination.suffix}")
    try:
        draft.write_bytes(encoded)
        if destination.exists():
            draft.chmod(destination.stat().st_mode)
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)
    return target
