"""Sessions on SQLite or PostgreSQL, and the migrations that bring either up to date."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, create_engine, event, func, make_url, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from cabinet.shared.storage.tables import HOME, LEAST_REVISION, Base, CounterRow

MIGRATION_LOCK = 0xCAB1E7  # any number; replicas that start together queue on it
# A replica that freezes in a transaction loses its locks before those who wait for them give up.
TIMEOUTS = select(
    func.set_config("idle_in_transaction_session_timeout", "10s", True),
    func.set_config("lock_timeout", "15s", True),
)
REVISION_EPOCH = 1_767_225_600  # 2026; after a restore, revisions go on from the seconds since


class Database:
    def __init__(self, url: str) -> None:
        address = make_url(url)
        self.is_sqlite = address.get_backend_name() == "sqlite"
        self.engine = create_engine(
            address,
            pool_size=10,
            max_overflow=40,
            pool_pre_ping=not self.is_sqlite,
            hide_parameters=True,
            connect_args={"timeout": 10} if self.is_sqlite else {"connect_timeout": 3},
        )
        if self.is_sqlite:
            Path(address.database or ".").parent.mkdir(parents=True, exist_ok=True)
            event.listen(self.engine, "connect", _prepare_sqlite)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with Session(self.engine) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Opens one transaction. Lock the rows that it depends on with `with_for_update`."""
        with Session(self.engine, expire_on_commit=False) as session, session.begin():
            if self.is_sqlite:  # it has no row locks, so take its one write lock before reading
                session.execute(text("BEGIN IMMEDIATE"))
            else:
                session.execute(TIMEOUTS)
            yield session

    def migrate(self, restored: bool = False) -> None:
        """Also notices a restore: the data then lives in another file, or in tables made anew."""
        with self.write() as session:
            if not self.is_sqlite:
                session.execute(text("SET LOCAL lock_timeout = 0"))
                session.execute(text(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"))
            command.upgrade(migrations(session.connection()), "head")
            home = (
                Path(self.engine.url.database or ".").stat().st_ino % 2**62
                if self.is_sqlite
                else session.scalars(text("SELECT 'visits'::regclass::oid::bigint")).one()
            )
            if restored or count_of(session, HOME) not in (0, home):
                session.merge(
                    CounterRow(name=LEAST_REVISION, value=int(time.time()) - REVISION_EPOCH)
                )
            session.merge(CounterRow(name=HOME, value=home))


def migrations(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "cabinet.shared.storage:migrations")
    return config


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # we begin transactions ourselves
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def upsert(session: Session, table: type[Base]) -> sqlite.Insert | postgresql.Insert:
    """Starts an INSERT that can be given an ON CONFLICT clause."""
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    return sqlite.insert(table) if is_sqlite else postgresql.insert(table)


def count_of(session: Session, name: str) -> int:
    return session.scalar(select(CounterRow.value).filter_by(name=name)) or 0


def count_up(session: Session, name: str) -> int:
    """Takes the counter's next value. Its row stays locked, so values commit in order."""
    statement = upsert(session, CounterRow).values(name=name, value=1)
    bumped = statement.on_conflict_do_update(
        index_elements=["name"], set_={"value": CounterRow.value + 1}
    )
    return session.scalars(bumped.returning(CounterRow.value)).one()
