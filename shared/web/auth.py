"""Who is calling, and what they may do."""

import hashlib
import hmac
import secrets
import time
from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy import select

from cabinet.shared.context import Context
from cabinet.shared.errors import ForbiddenError, UnauthorizedError
from cabinet.shared.storage.tables import CabinetRow, LoginRow, UserRow

Role = Literal["admin", "reviewer", "reader", "cabinet"]
HOLDERS = {"reviewer": "a reviewer", "reader": "a read-only key", "cabinet": "a cabinet's key"}
OPERATOR, READER = "operator key", "read-only key"  # as an order's history names them
LOGIN_COOKIE = "cabinet_login"
# Another site can make a browser send our cookie, but cannot make it add a header.
CONSOLE_HEADER = "X-Cabinet-Console"


def new_key() -> str:
    return f"cab_{secrets.token_urlsafe(32)}"


def key_hash(key: str) -> str:
    """Keys are 256 random bits, so a fast hash gives nothing away."""
    return hashlib.sha256(key.encode()).hexdigest()


@dataclass(frozen=True)
class Caller:
    role: Role
    name: str  # as the history of an order shows it
    cabinet_id: str | None = None

    def require_cabinet(self, cabinet_id: str) -> None:
        if self.role == "cabinet" and self.cabinet_id != cabinet_id:
            raise ForbiddenError(f'this is the key of cabinet "{self.cabinet_id}", not of that one')


def _identify(context: Context, key: str) -> Caller:
    hashed, settings = key_hash(key), context.settings
    fixed = {
        Caller("admin", OPERATOR): settings.operator_key,
        Caller("reader", READER): settings.read_only_key,
    }
    for caller, secret in fixed.items():
        if secret and hmac.compare_digest(hashed, key_hash(secret.get_secret_value())):
            return caller
    with context.database.read() as session:
        cabinet_id = session.scalar(select(CabinetRow.id).where(CabinetRow.key_hash == hashed))
    if cabinet_id is None:
        raise UnauthorizedError("the key is wrong, or has been replaced")
    return Caller("cabinet", cabinet_id, cabinet_id)


def _logged_in(context: Context, request: Request) -> Caller:
    token = request.cookies.get(LOGIN_COOKIE)
    if not token:
        raise UnauthorizedError('no key was sent; add the header "Authorization: Bearer KEY"')
    if request.method != "GET" and CONSOLE_HEADER not in request.headers:
        raise ForbiddenError(f"a change made with a login needs the header {CONSOLE_HEADER}")
    live = (LoginRow.token_hash == key_hash(token)) & (LoginRow.expires_at > time.time())
    with context.database.read() as session:
        user = session.scalar(select(UserRow).join(LoginRow).where(live))
    if user is None:
        raise UnauthorizedError("the login has expired; sign in again")
    return Caller("admin" if user.role == "admin" else "reviewer", user.name)


class Allow:
    """A dependency that lets in the operator, admins and the given roles."""

    def __init__(self, *roles: Role) -> None:
        self._roles = {"admin", *roles}

    def __call__(
        self,
        request: Request,
        bearer: Annotated[
            HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))
        ],
    ) -> Caller:
        context = request.app.state.context
        caller = _identify(context, bearer.credentials) if bearer else _logged_in(context, request)
        if caller.role not in self._roles:
            raise ForbiddenError(f"{HOLDERS[caller.role]} may not make this call")
        return caller


OPERATOR_ONLY = Depends(Allow())
Firmware = Annotated[Caller, Depends(Allow("cabinet"))]
OrderReader = Annotated[Caller, Depends(Allow("cabinet", "reader", "reviewer"))]
FLEET_READERS = Depends(Allow("reader", "reviewer"))
STAFF = Depends(Allow("reviewer"))
Staff = Annotated[Caller, STAFF]
