"""A copy of a running `cabinet up`'s data."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from cabinet.shared.errors import InputError

DATABASE = "cabinet.db"


def back_up(data_dir: Path, out: Path) -> None:
    """The database first: a file is stored before any row names it, so the copy lacks none."""
    if not (data_dir / DATABASE).is_file():
        raise InputError(f"{data_dir} holds no {DATABASE}; give the --data-dir of `cabinet up`")
    if out.exists() or out.resolve().is_relative_to(data_dir.resolve()):
        raise InputError(f"{out} must be a new folder outside {data_dir}")
    out.mkdir(mode=0o700, parents=True)
    with (
        closing(sqlite3.connect(data_dir / DATABASE)) as source,
        closing(sqlite3.connect(out / DATABASE)) as copy,
    ):
        source.backup(copy)
    for folder, _, names in os.walk(data_dir / "files"):
        target = out / Path(folder).relative_to(data_dir)
        target.mkdir(parents=True, exist_ok=True)
        for name in names:
            with suppress(FileNotFoundError):  # footage that expired meanwhile
                shutil.copy2(Path(folder, name), target)
