"""Who is calling, and what they may do."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import select

from shared.context import Context
from shared.errors import ForbiddenError, UnauthorizedError
from shared.tables import CabinetRow

Role = Literal["operator", "reader", "cabinet"]
KEY_NAMES = {"operator": "the operator's", "reader": "a read-only", "cabinet": "a cabinet's"}


def new_key() -> str:
    return f"cab_{secrets.token_urlsafe(32)}"


def key_hash(key: str) -> str:
    """Keys are 256 random bits, so a fast hash gives nothing away."""
    return hashlib.sha256(key.encode()).hexdigest()


@dataclass(frozen=True)
class Caller:
    role: Role
    cabinet_id: str | None = None

    def require_cabinet(self, cabinet_id: str) -> None:
        if self.role == "cabinet" and self.cabinet_id != cabinet_id:
            raise ForbiddenError(f'this is the key of cabinet "{self.cabinet_id}", not of that one')


def _identify(context: Context, key: str) -> Caller:
    hashed, settings = key_hash(key), context.settings
    fixed = {Caller("operator"): settings.operator_key, Caller("reader"): settings.read_only_key}
    for caller, secret in fixed.items():
        if secret and hmac.compare_digest(hashed, key_hash(secret.get_secret_value())):
            return caller
    with context.database.read() as session:
        cabinet_id = session.scalar(select(CabinetRow.id).where(CabinetRow.key_hash == hashed))
    if cabinet_id is None:
        raise UnauthorizedError("the key is wrong, or has been replaced")
    return Caller("cabinet", cabinet_id)


class Allow:
    """A dependency that lets in the operator and the given roles."""

    def __init__(self, *roles: Role) -> None:
        self._roles = {"operator", *roles}

    def __call__(
        self,
        request: Request,
        bearer: Annotated[
            HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
        ],
    ) -> Caller:
        if bearer is None:
            raise UnauthorizedError('no key was sent; add the header "Authorization: Bearer KEY"')
        caller = _identify(request.app.state.context, bearer.credentials)
        if caller.role not in self._roles:
            raise ForbiddenError(f"{KEY_NAMES[caller.role]} key may not make this call")
        return caller


OPERATOR_ONLY = Depends(Allow())
Firmware = Annotated[Caller, Depends(Allow("cabinet"))]
OrderReader = Annotated[Caller, Depends(Allow("cabinet", "reader"))]
