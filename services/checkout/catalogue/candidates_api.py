"""Keeps candidate models, and says which cabinets they serve."""

import hashlib
import json
import time
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import Field, ValidationError
from sqlalchemy import select
from sqlalchemy.orm import Session

from cabinet.services.checkout.billing.posterior import Odds
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Body, Identifier, Value
from cabinet.shared.errors import ConflictError, InputError, explain
from cabinet.shared.storage.candidates import Candidate, detector_folder, find_candidate
from cabinet.shared.storage.catalogue import find_cabinet
from cabinet.shared.storage.tables import CabinetRow, CandidateRow
from cabinet.shared.vision.runtime import CARD_FILE, MODEL_FILE
from cabinet.shared.web.auth import OPERATOR_ONLY
from cabinet.shared.web.uploads import Upload, decoding, documented_body, read_parts

CANDIDATE_FILE = "candidate.json"


class Listed(Candidate):
    name: str
    added_at: datetime
    cabinets: list[str]  # that it serves


class Listing(Value):
    candidates: list[Listed]


class Among(Body):
    cabinets: list[Identifier] | None = Field(None, min_length=1, description="All, if absent.")


def _listing(session: Session) -> Listing:
    cabinets = session.scalars(select(CabinetRow).order_by(CabinetRow.id)).all()
    return Listing(
        candidates=[
            Listed(
                **row.card,
                name=row.name,
                added_at=row.added_at,
                cabinets=[one.id for one in cabinets if one.candidate == row.name],
            )
            for row in session.scalars(select(CandidateRow).order_by(CandidateRow.added_at))
        ]
    )


def _checked(parts: dict[str, bytes]) -> Candidate:
    try:
        candidate = Candidate.model_validate_json(parts[CANDIDATE_FILE])
        Odds.model_validate(candidate.odds)
        is_whole = json.loads(parts[CARD_FILE])["sha256"] == (
            hashlib.sha256(parts[MODEL_FILE]).hexdigest()
        )
    except ValidationError as error:
        raise InputError(f"{CANDIDATE_FILE}: {explain(error.errors())}") from error
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"send {CANDIDATE_FILE}, and the detector's {MODEL_FILE} and {CARD_FILE}"
        ) from error
    if not is_whole:
        raise InputError(f"{MODEL_FILE} does not match the hash in its {CARD_FILE}")
    if candidate.is_worse:
        raise InputError("it settled more visits wrongly than models that are in service")
    return candidate


def routes(context: Context) -> APIRouter:
    router = APIRouter(prefix="/v1/candidates", tags=["models"], dependencies=[OPERATOR_ONLY])
    database, files = context.database, context.files

    @router.get("")
    def list_candidates() -> Listing:
        with database.read() as session:
            return _listing(session)

    def keep(name: str, uploads: Sequence[Upload]) -> None:
        parts = {upload.name: upload.data for upload in uploads}
        card = _checked(parts).model_dump(mode="json")
        with database.write() as session:
            if (known := session.get(CandidateRow, name)) is None:
                for file in (MODEL_FILE, CARD_FILE):
                    files.write(f"{detector_folder(name)}/{file}", parts[file], durable=True)
                session.add(CandidateRow(name=name, card=card, added_at=time.time()))
            elif known.card != card:
                raise ConflictError(f'orders may name the candidate "{name}"; choose another name')

    @router.put("/{name}", status_code=204, openapi_extra=documented_body(parts="files"))
    async def add_candidate(name: Identifier, request: Request) -> None:
        """Keeps what `cabinet learn` made. It serves no cabinet until it is promoted."""
        await decoding(keep, name, await read_parts(request, "files"))

    @router.get("/{name}/detector/{file}", response_class=Response)
    def get_detector(name: Identifier, file: Literal["model.onnx", "card.json"]) -> Response:
        with database.read() as session:
            find_candidate(session, name)
        data = files.read(f"{detector_folder(name)}/{file}")
        return Response(data, media_type="application/octet-stream")

    def change(name: str, among: Among, promoted: bool) -> Listing:
        with database.write() as session:
            find_candidate(session, name)
            ids = among.cabinets or session.scalars(select(CabinetRow.id)).all()
            for cabinet in (find_cabinet(session, one, lock=True) for one in sorted(ids)):
                others = [one for one in cabinet.candidates or () if one != name]
                cabinet.candidates = others + [name] * promoted
            session.flush()
            return _listing(session)

    @router.post("/{name}/promotion")
    def promote(name: Identifier, among: Among) -> Listing:
        """Has it decide those cabinets' visits, from the next that opens."""
        return change(name, among, promoted=True)

    @router.post("/{name}/rollback")
    def roll_back(name: Identifier, among: Among) -> Listing:
        """Gives those cabinets what they had before it."""
        return change(name, among, promoted=False)

    return router
