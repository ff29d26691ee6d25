"""The errors that mean a store is down or full, rather than that the work is at fault."""

from redis import exceptions as redis
from sqlalchemy import exc as sql

from cabinet.shared.errors import UnavailableError

REDIS_OUTAGES = (
    redis.ConnectionError,
    redis.TimeoutError,
    redis.OutOfMemoryError,
    redis.ReadOnlyError,
    redis.ClusterError,
    redis.RedisClusterException,
    redis.AskError,  # and MOVED: a slot is changing hands
    redis.TryAgainError,
)
SQL_OUTAGES = (sql.OperationalError, sql.InterfaceError, sql.InternalError, sql.TimeoutError)
OUTAGES = (*REDIS_OUTAGES, *SQL_OUTAGES, UnavailableError)


def describe(outage: Exception) -> str:
    """Names the store without the driver's own message, which may hold its address."""
    if isinstance(outage, REDIS_OUTAGES):
        return "Redis is down or full"
    return "the database is not answering" if isinstance(outage, SQL_OUTAGES) else str(outage)
