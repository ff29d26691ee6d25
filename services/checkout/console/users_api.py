"""Signing in, and who may."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import AfterValidator, Field
from sqlalchemy import delete, select

from cabinet.services.checkout.console import users
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Body, Identifier, Text, Value
from cabinet.shared.errors import ConflictError, NotFoundError
from cabinet.shared.storage.tables import LoginRow, UserRow
from cabinet.shared.web.auth import LOGIN_COOKIE, OPERATOR_ONLY, STAFF, Staff, key_hash

Name = Annotated[Identifier, AfterValidator(str.lower)]  # phones capitalise what is typed


class User(Value):
    name: str
    role: str


class Users(Value):
    users: list[User]


class Account(Body):
    role: Literal["admin", "reviewer"]
    password: Annotated[Text, Field(min_length=10)] | None = None  # unchanged if absent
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
    def put_user(name: Name, account: Account) -> User:
        """A new password signs the user out everywhere."""
        with database.write() as session:
            users.put_user(session, name, account.role, account.password)
        return User(name=name, role=account.role)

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
