"""Signing in, and who may."""

import unicodedata
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import AfterValidator, Field
from sqlalchemy import delete, select

from cabinet.services.checkout.console import users
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Body, Text, Value
from cabinet.shared.errors import ConflictError, NotFoundError
from cabinet.shared.storage.tables import LoginRow, UserRow
from cabinet.shared.web.auth import (
    LOGIN_COOKIE,
    OPERATOR,
    OPERATOR_ONLY,
    READER,
    STAFF,
    Staff,
    key_hash,
)
from cabinet.shared.web.conditions import OnlyNew, refuse_existing


def _as_stored(name: str) -> str:
    """Phones capitalise what is typed, and add a space after it."""
    name = unicodedata.normalize("NFC", name).strip().lower()
    if "/" in name or not name.strip(".") or name in (OPERATOR, READER):
        raise ValueError('must not hold "/", be only dots, or be the name of a key')
    return name


Name = Annotated[Text, AfterValidator(_as_stored)]


class User(Value):
    name: str
    role: str


class Users(Value):
    users: list[User]


class Account(Body):
    # Each stays as it is if absent.
    role: Literal["admin", "reviewer"] | None = None
    password: Annotated[Text, Field(min_length=10)] | None = None
    name: str | None = None  # ignored


class Credentials(Body):
    name: Name
    password: Text


def routes(context: Context) -> APIRouter:
    router, database = APIRouter(prefix="/v1", tags=["users"]), context.database

    @router.post("/login", status_code=204)
    def log_in(credentials: Credentials, request: Request, response: Response) -> None:
        token = users.log_in(database, credentials.name, credentials.password)
        # Behind a gateway we are spoken to in plain HTTP; the browser's Origin tells the truth.
        secure = request.headers.get("origin", str(request.url)).startswith("https:")
        response.set_cookie(
            LOGIN_COOKIE,
            token,
            users.LOGIN_SECONDS,
            secure=secure,
            httponly=True,
            samesite="strict",
        )

    @router.get("/login")
    def get_login(caller: Staff) -> User:
        return User(name=caller.name, role=caller.role)

    @router.delete("/login", status_code=204, dependencies=[STAFF])
    def log_out(request: Request, response: Response) -> None:
        hashed = key_hash(request.cookies.get(LOGIN_COOKIE, ""))
        with database.write() as session:
            session.execute(delete(LoginRow).filter_by(token_hash=hashed))
        response.delete_cookie(LOGIN_COOKIE)

    @router.get("/users", dependencies=[OPERATOR_ONLY])
    def list_users() -> Users:
        with database.read() as session:
            rows = session.scalars(select(UserRow).order_by("name"))
            return Users(users=[User(name=row.name, role=row.role) for row in rows])

    @router.put("/users/{name}", dependencies=[OPERATOR_ONLY])
    def put_user(name: Name, account: Account, caller: Staff, only_new: OnlyNew = None) -> User:
        """A new password signs the user out everywhere."""
        if name == caller.name and account.role == "reviewer":
            raise ConflictError("you cannot give up your own role; ask another admin")
        with database.write() as session:
            if only_new:
                refuse_existing(session, UserRow, name, "person")
            user = users.put_user(session, name, account.role, account.password)
            return User(name=name, role=user.role)

    @router.get("/users/{name}", dependencies=[OPERATOR_ONLY])
    def get_user(name: Name) -> User:
        with database.read() as session:
            if row := session.get(UserRow, name):
                return User(name=name, role=row.role)
        raise NotFoundError(f'there is no user "{name}"')

    @router.delete("/users/{name}", status_code=204, dependencies=[OPERATOR_ONLY])
    def remove_user(name: Name, caller: Staff) -> None:
        if name == caller.name:
            raise ConflictError("you cannot remove yourself; ask another admin")
        with database.write() as session:
            session.execute(delete(UserRow).filter_by(name=name))

    return router
