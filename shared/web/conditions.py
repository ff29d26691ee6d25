"""`If-None-Match: *`, with which a PUT creates a thing but never replaces one."""

from typing import Annotated, Literal

from fastapi import Header
from sqlalchemy.orm import Session

from cabinet.shared.errors import ExistsError
from cabinet.shared.storage.tables import Base

OnlyNew = Annotated[Literal["*"] | None, Header(alias="If-None-Match")]


def refuse_existing(session: Session, table: type[Base], key: str, what: str) -> None:
    if session.get(table, key):
        raise ExistsError(f'there is already a {what} "{key}"')
