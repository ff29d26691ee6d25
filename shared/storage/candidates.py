"""Candidates: what `cabinet learn` made of a fleet's own visits, for the cabinets that get it."""

from typing import Any

from pydantic import NonNegativeInt
from sqlalchemy.orm import Session

from cabinet.shared.domain.contract import Value
from cabinet.shared.errors import NotFoundError
from cabinet.shared.storage.files import digest
from cabinet.shared.storage.tables import CandidateRow

CANDIDATE = "candidate"  # its key among an order's models
BASE = ""  # in place of a candidate's name: the models that the services started with
KEPT_LOADED = 4


class Tally(Value):
    visits: NonNegativeInt
    exact: NonNegativeInt
    settled: NonNegativeInt
    wrong: NonNegativeInt  # of those that settled


class Candidate(Value):
    """Each service reads its own part. The detector is in the file store, and views are photos."""

    reader: dict[str, Any]
    odds: dict[str, Any]
    # How the held-back visits fared with it, and with each of the models then in service.
    replay: Tally
    compared_with: dict[str, Tally]

    @property
    def is_worse(self) -> bool:
        return any(self.replay.wrong > other.wrong for other in self.compared_with.values())


def detector_folder(name: str) -> str:
    return f"candidates/{digest(name.encode())}"


def find_candidate(session: Session, name: str) -> Candidate:
    if row := session.get(CandidateRow, name):
        return Candidate.model_validate(row.card)
    raise NotFoundError(f'there is no candidate "{name}"; `cabinet learn` makes one')
