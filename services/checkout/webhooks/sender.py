"""Sends the outbox, signed as the Standard Webhooks specification says."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cache, partial

import httpx
from prometheus_client import Counter
from sqlalchemy import select, update
from standardwebhooks import Webhook

from cabinet.services.checkout.orders.search import as_change
from cabinet.shared.storage.database import Database
from cabinet.shared.storage.files import digest
from cabinet.shared.storage.tables import ChangeRow, DeliveryRow, WebhookRow

# Seconds to wait after each failure: quick for a restart, and three days in all for a long weekend.
BACKOFF = (2, 10, 60, 300, 1800, 3600, *(6 * 3600,) * 12)
ANSWER_SECONDS = 10
LEASE_SECONDS = 45  # after which another replica takes over a delivery that was being sent
AT_ONCE = 16

ATTEMPTS = Counter("cabinet_webhook_attempts", "Webhook calls made", ["outcome"])
for _outcome in ("delivered", "failed"):
    ATTEMPTS.labels(_outcome)

Parcel = tuple[DeliveryRow, WebhookRow, ChangeRow]


def message_id(change: ChangeRow) -> str:
    """Gives every try at one revision of one order the same id, even after a restore."""
    return "msg_" + digest(json.dumps(change.order, sort_keys=True).encode())


def send_due(database: Database) -> None:
    while parcels := _lease(database):
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(partial(_deliver, database, _http()), parcels))


@cache
def _http() -> httpx.Client:
    """Makes the client once: loading the trusted certificates costs more than a visit does."""
    return httpx.Client(timeout=ANSWER_SECONDS)


def _lease(database: Database) -> list[Parcel]:
    due = select(DeliveryRow).where(DeliveryRow.due <= time.time()).order_by(DeliveryRow.due)
    with database.read() as session:  # so that an idle system takes no write lock
        if session.scalar(due.limit(1)) is None:
            return []
    with database.write() as session:
        deliveries = session.scalars(due.limit(AT_ONCE).with_for_update(skip_locked=True)).all()
        for delivery in deliveries:
            delivery.due = time.time() + LEASE_SECONDS
        return [
            (one, session.get_one(WebhookRow, one.webhook), session.get_one(ChangeRow, one.change))
            for one in deliveries
        ]


def _deliver(database: Database, http: httpx.Client, parcel: Parcel) -> None:
    delivery, webhook, change = parcel
    error = _post(http, webhook, change)
    ATTEMPTS.labels("failed" if error else "delivered").inc()
    retry = error is not None and delivery.attempts < len(BACKOFF)
    with database.write() as session:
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


def _post(http: httpx.Client, webhook: WebhookRow, row: ChangeRow) -> str | None:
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
        with http.stream("POST", webhook.url, content=body, headers=headers) as response:
            return None if response.is_success else f"HTTP {response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        return type(error).__name__
