"""Named logins."""

import time
from functools import cache
from threading import BoundedSemaphore

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from sqlalchemy import delete
from sqlalchemy.orm import Session

from cabinet.shared.errors import InputError, TooManyError, UnauthorizedError
from cabinet.shared.storage.database import Database
from cabinet.shared.storage.tables import LoginRow, UserRow
from cabinet.shared.web.auth import key_hash, new_key

LOGIN_SECONDS = 12 * 3600  # a long shift
FREE_TRIES = 5
SECONDS_BETWEEN_TRIES = 30  # after those: under 3,000 guesses a day, and never a lasting lock-out

_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)  # OWASP's setting
_hashing = BoundedSemaphore(2)  # anyone may try a password, so bound the memory that they can take


def put_user(session: Session, name: str, role: str | None, password: str | None) -> UserRow:
    user = session.get(UserRow, name, with_for_update=True)
    if user is None and not (role and password):
        raise InputError("a new user needs a password and a role")
    user = user or UserRow(name=name)
    user.role = role or user.role
    if password is not None:
        user.password_hash, user.failures = _hasher.hash(password), 0
        session.add(user)
        session.execute(delete(LoginRow).filter_by(user=name))
    return user


def log_in(database: Database, name: str, password: str) -> str:
    """Checks the password, and returns a token for the cookie."""
    now = time.time()
    with database.write() as session:  # counted before it is checked, so tries cannot overlap
        if user := session.get(UserRow, name, with_for_update=True):
            if user.failures >= FREE_TRIES and now < user.tried_at + SECONDS_BETWEEN_TRIES:
                raise TooManyError(
                    f"too many wrong passwords; wait {SECONDS_BETWEEN_TRIES} seconds"
                )
            user.failures, user.tried_at = user.failures + 1, now
    try:
        with _hashing:
            _hasher.verify(user.password_hash if user else _dummy_hash(), password)
    except VerifyMismatchError:
        raise UnauthorizedError("the name or the password is wrong") from None
    token = new_key()
    with database.write() as session:
        session.get_one(UserRow, name).failures = 0
        session.execute(delete(LoginRow).where(LoginRow.expires_at < now))
        session.add(LoginRow(token_hash=key_hash(token), user=name, expires_at=now + LOGIN_SECONDS))
    return token


@cache
def _dummy_hash() -> str:
    """Gives a hash to check, so that a wrong name takes as long to refuse as a wrong password."""
    return _hasher.hash(new_key())
