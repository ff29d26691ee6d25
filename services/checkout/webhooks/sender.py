"""Sends the outbox, signed as the Standard Webhooks specification says."""

import asyncio
import json
import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache
from ssl import SSLContext

import httpx
from prometheus_client import Counter
from sqlalchemy import exists, select, update
from sqlalchemy.orm import Session
from standardwebhooks import Webhook

from cabinet.services.checkout.orders.search import as_change
from cabinet.shared.storage.database import Database
from cabinet.shared.storage.files import digest
from cabinet.shared.storage.tables import ChangeRow, DeliveryRow, WebhookRow

# Seconds to wait after each failure: quick for a restart, and three days in all for a long weekend.
BACKOFF = (2, 10, 60, 300, 1800, 3600, *(6 * 3600,) * 12)
ANSWER_SECONDS = 10
LEASE_SECONDS = 45  # after which another replica takes over a delivery that was being sent
AT_ONCE, MOST_BUSY_WEBHOOKS = 16, 256
TURN_SECONDS = 3  # after which a thread takes no more deliveries, so that a shutdown is not held up

ATTEMPTS = Counter("cabinet_webhook_attempts", "Webhook calls made", ["outcome"])
for _outcome in ("delivered", "failed"):
    ATTEMPTS.labels(_outcome)

Parcel = tuple[DeliveryRow, WebhookRow, ChangeRow]


def message_id(change: ChangeRow) -> str:
    """Gives every try at one revision of one order the same id, even after a restore."""
    return "msg_" + digest(json.dumps(change.order, sort_keys=True).encode())


class Sender:
    """Serves each webhook on a thread of its own, so that one that hangs holds up no other."""

    def __init__(self, database: Database) -> None:
        self._database, self._pool = database, ThreadPoolExecutor(MOST_BUSY_WEBHOOKS)
        self._busy: dict[str, Future[None]] = {}

    def send_due(self) -> None:
        for name in [name for name, job in self._busy.items() if job.done()]:
            self._busy.pop(name).result()
        due = exists().where(DeliveryRow.webhook == WebhookRow.name, DeliveryRow.due <= time.time())
        with self._database.read() as session:
            names = session.scalars(select(WebhookRow.name).where(due)).all()
        for name in set(names) - self._busy.keys():
            self._busy[name] = self._pool.submit(asyncio.run, self._drain(name))

    async def _drain(self, name: str) -> None:
        until = time.monotonic() + TURN_SECONDS
        async with httpx.AsyncClient(verify=_certificates(), timeout=None) as http:
            while time.monotonic() < until and (parcels := _lease(self._database, name)):
                errors = await asyncio.gather(*(_post(http, *one[1:]) for one in parcels))
                with self._database.write() as session:
                    for (delivery, _, _), error in zip(parcels, errors, strict=True):
                        _record(session, delivery, error)


@cache
def _certificates() -> SSLContext:
    """Loads them once: that costs more than a visit does."""
    return httpx.create_ssl_context()


def _lease(database: Database, name: str) -> list[Parcel]:
    due = select(DeliveryRow).where(DeliveryRow.webhook == name, DeliveryRow.due <= time.time())
    first = due.order_by(DeliveryRow.due).limit(AT_ONCE).with_for_update(skip_locked=True)
    with database.write() as session:
        deliveries = session.scalars(first).all()
        for delivery in deliveries:
            delivery.due = time.time() + LEASE_SECONDS
        return [
            (one, session.get_one(WebhookRow, one.webhook), session.get_one(ChangeRow, one.change))
            for one in deliveries
        ]


def _record(session: Session, delivery: DeliveryRow, error: str | None) -> None:
    ATTEMPTS.labels("failed" if error else "delivered").inc()
    retry = error is not None and delivery.attempts < len(BACKOFF)
    session.execute(
        update(DeliveryRow)
        .filter_by(webhook=delivery.webhook, change=delivery.change, due=delivery.due)
        .values(
            status="waiting" if retry else "failed" if error else "delivered",
            attempts=delivery.attempts + 1,
            due=time.time() + BACKOFF[delivery.attempts] if retry else None,
            error=error,
        )
    )


async def _post(http: httpx.AsyncClient, webhook: WebhookRow, row: ChangeRow) -> str | None:
    """Posts the change and returns any fault. The receiver's answer is never read or shown."""
    change, now = as_change(row).model_dump(mode="json"), datetime.now(UTC)
    body = json.dumps({"type": change["type"], "timestamp": change["at"], "data": change["order"]})
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id(row),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(webhook.secret).sign(message_id(row), now, body),
    }
    try:
        async with (
            asyncio.timeout(ANSWER_SECONDS),  # for the whole answer, however slowly it trickles
            http.stream("POST", webhook.url, content=body, headers=headers) as response,
        ):
            return None if response.is_success else f"HTTP {response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, TimeoutError) as error:
        return type(error).__name__
