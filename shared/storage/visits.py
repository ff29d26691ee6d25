"""Reading a visit's row, for the two services that share it."""

from functools import lru_cache

from sqlalchemy import Connection, Engine
from sqlalchemy.orm import Session

from cabinet.shared.domain.contract import Setup
from cabinet.shared.errors import NotFoundError
from cabinet.shared.messaging.messages import FootageEnded
from cabinet.shared.storage.tables import SetupRow, VisitRow
from cabinet.shared.telemetry.logs import current_visit
from cabinet.shared.web.auth import Caller


def find_visit(
    session: Session, visit_id: str, caller: Caller | None = None, lock: bool = False
) -> VisitRow:
    current_visit.set(visit_id)
    row = session.get(VisitRow, visit_id, with_for_update=lock)
    if row is None:
        raise NotFoundError(f'there is no visit "{visit_id}"; open it with POST /v1/visits')
    if caller:
        caller.require_cabinet(row.cabinet_id)
    return row


def setup_of(session: Session, visit: VisitRow) -> Setup:
    return _setup(session.get_bind(), visit.setup_id)


@lru_cache(maxsize=256)
def _setup(engine: Engine | Connection, setup_id: str) -> Setup:
    """A setup is named for its content, so it never changes."""
    with Session(engine) as session:
        return Setup.model_validate_json(session.get_one(SetupRow, setup_id).body)


def footage_ended(visit: VisitRow, setup: Setup) -> FootageEnded:
    return FootageEnded(
        visit_id=visit.id,
        kind=visit.opening["kind"],
        cameras=setup.cameras,
        skus=setup.skus,
        counts=visit.counts,
        stayed_locked=visit.stayed_locked,
        locked_ms=visit.locked_ms,
        candidate=setup.candidate,
    )
