"""The errors whose message is meant for the user."""

from collections.abc import Mapping, Sequence
from typing import Any

MOST_FAULTS_LISTED = 5
PLAINER = {  # than pydantic's own words
    "string_pattern_mismatch": "must start with a letter a-z or a digit, and hold only those "
    "and _ . : @ + = -",
    "int_parsing": "must be a whole number",
    "decimal_parsing": "must be an amount such as 1.50",
}


class InputError(Exception):
    """Something the caller sent or named cannot be used. The message says what and why."""

    status = 422


class UnauthorizedError(InputError):
    status = 401


class ForbiddenError(InputError):
    status = 403


class NotFoundError(InputError):
    status = 404


class ConflictError(InputError):
    status = 409


class ExistsError(InputError):
    status = 412


class TooLargeError(InputError):
    status = 413


class TooManyError(InputError):
    status = 429


class UnavailableError(Exception):
    """Something we depend on is not answering. The same call may work later."""


def explain(faults: Sequence[Mapping[str, Any]]) -> str:
    """Joins pydantic's errors into one line that names each field."""
    lines = []
    for fault in faults[:MOST_FAULTS_LISTED]:
        place = ".".join(str(part) for part in fault["loc"] if part != "body") or "body"
        cause = PLAINER.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
        lines.append(f"{place}: {cause}")
    return "; ".join(lines)
