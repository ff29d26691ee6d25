"""A copy of a running `cabinet up`'s data."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cabinet.shared.errors import InputError
from cabinet.shared.storage.tables import HOME

DATABASE, KEY_FILE = "cabinet.db", "operator.key"


def back_up(data_dir: Path, out: Path) -> None:
    """Makes `out` only once the copy is whole."""
    if not (data_dir / DATABASE).is_file():
        raise InputError(f"{data_dir} holds no {DATABASE}; give the --data-dir of `cabinet up`")
    if out.exists() or out.resolve().is_relative_to(data_dir.resolve()):
        raise InputError(f"{out} must be a new folder outside {data_dir}")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".partial", f"{out.name}-", out.parent) as scratch:
            (copy := Path(scratch, "copy")).mkdir(mode=0o700)
            _copy(data_dir, copy)
            os.sync()
            copy.rename(out)
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"the backup failed, and {out} was not made: {error}") from error


def _copy(data_dir: Path, out: Path) -> None:
    """Copies the database first: a file is stored before any row names it, so none is lacking."""
    with (
        closing(sqlite3.connect(data_dir / DATABASE)) as source,
        closing(sqlite3.connect(out / DATABASE)) as copy,
    ):
        source.backup(copy)
        with copy:  # so that it is known for a restore, even if it is copied over the original
            copy.execute("INSERT OR REPLACE INTO counters VALUES (?, -1)", [HOME])
    with suppress(FileNotFoundError):  # the key may come from the environment
        shutil.copy2(data_dir / KEY_FILE, out)
    for folder, _, names in os.walk(data_dir / "files", onerror=_unless_gone):
        target = out / Path(folder).relative_to(data_dir)
        target.mkdir(parents=True, exist_ok=True)
        for name in names:
            with suppress(FileNotFoundError):  # footage that expired meanwhile
                shutil.copy2(Path(folder, name), target)


def _unless_gone(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error
