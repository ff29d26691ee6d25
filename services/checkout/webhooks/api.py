"""Where order changes are sent, and what became of each."""

import base64
import secrets
import time
from datetime import datetime
from typing import Literal

from fastapi import APIRouter
from pydantic import HttpUrl
from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from cabinet.services.checkout.orders.search import Limit, Number
from cabinet.shared.context import Context
from cabinet.shared.domain.contract import Body, Identifier, Value
from cabinet.shared.errors import NotFoundError
from cabinet.shared.storage.database import upsert
from cabinet.shared.storage.tables import ChangeRow, DeliveryRow, WebhookRow
from cabinet.shared.web.auth import OPERATOR_ONLY
from cabinet.shared.web.conditions import OnlyNew, refuse_existing

DeliveryStatus = Literal["waiting", "delivered", "failed"]
UNDELIVERED = DeliveryRow.status.in_(["waiting", "failed"])


class Receiver(Body):
    url: HttpUrl
    # Both are ignored when sent.
    name: str | None = None
    secret: str | None = None


class Receivers(Value):
    webhooks: list[Receiver]
    backlog: dict[str, int]  # by webhook: the deliveries that have been tried, and not got through


class Delivery(Value):
    change: int
    visit_id: str
    type: str
    at: datetime
    status: DeliveryStatus
    attempts: int
    due: datetime | None
    error: str | None


class Deliveries(Value):
    deliveries: list[Delivery]


class Resend(Body):
    change: Number | None = None  # all that are not delivered, if absent


def _receiver(session: Session, name: str) -> Receiver:
    row = session.get(WebhookRow, name)
    if row is None:
        raise NotFoundError(f'there is no webhook "{name}"')
    return Receiver.model_validate(row, from_attributes=True)


def routes(context: Context) -> APIRouter:
    router = APIRouter(prefix="/v1/webhooks", tags=["webhooks"], dependencies=[OPERATOR_ONLY])
    database = context.database

    @router.get("")
    def list_webhooks() -> Receivers:
        with database.read() as session:
            names = session.scalars(select(WebhookRow.name).order_by("name")).all()
            stuck = select(DeliveryRow.webhook, func.count()).where(
                UNDELIVERED, DeliveryRow.error.is_not(None)
            )
            return Receivers(
                webhooks=[_receiver(session, name) for name in names],
                backlog=dict(session.execute(stuck.group_by(DeliveryRow.webhook)).all()),
            )

    @router.put("/{name}")
    def put_webhook(name: Identifier, receiver: Receiver, only_new: OnlyNew = None) -> Receiver:
        """It hears of every change from now on. Its secret is made once and kept."""
        secret, url = (
            "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode(),
            str(receiver.url),
        )
        with database.write() as session:
            if only_new:
                refuse_existing(session, WebhookRow, name, "webhook")
            row = upsert(session, WebhookRow).values(name=name, url=url, secret=secret)
            session.execute(row.on_conflict_do_update(index_elements=["name"], set_={"url": url}))
            return _receiver(session, name)

    @router.get("/{name}")
    def get_webhook(name: Identifier) -> Receiver:
        with database.read() as session:
            return _receiver(session, name)

    @router.delete("/{name}", status_code=204)
    def remove_webhook(name: Identifier) -> None:
        with database.write() as session:
            session.execute(delete(WebhookRow).filter_by(name=name))

    @router.get("/{name}/deliveries")
    def list_deliveries(
        name: Identifier, status: DeliveryStatus | None = None, limit: Limit = 50
    ) -> Deliveries:
        """Lists the webhook's deliveries, newest first."""
        columns = *DeliveryRow.__table__.columns, ChangeRow.visit_id, ChangeRow.type, ChangeRow.at
        query = select(*columns).join(ChangeRow).where(DeliveryRow.webhook == name)
        query = query.where(DeliveryRow.status == status) if status else query
        with database.read() as session:
            _receiver(session, name)
            rows = session.execute(
                query.order_by(DeliveryRow.change.desc()).limit(limit)
            ).mappings()
            return Deliveries(deliveries=[Delivery.model_validate(row) for row in rows])

    @router.post("/{name}/resend", status_code=204)
    def resend(name: Identifier, which: Resend) -> None:
        chosen = UNDELIVERED if which.change is None else DeliveryRow.change == which.change
        with database.write() as session:
            _receiver(session, name)
            again = update(DeliveryRow).where(DeliveryRow.webhook == name, chosen)
            session.execute(again.values(status="waiting", attempts=0, error=None, due=time.time()))

    return router
