"""Checkout: the catalogue, the cabinets, the order that each visit ends in, and the console."""

from functools import partial

from fastapi import APIRouter
from prometheus_client import REGISTRY

from services.checkout import (
    catalogue_api,
    console,
    fleet_api,
    fleet_orders_api,
    footage_api,
    orders_api,
    users_api,
    webhooks_api,
)
from services.checkout.footage import Retention
from services.checkout.metrics import FleetGauges
from services.checkout.waiting import Bell
from services.checkout.webhooks import send_due
from services.checkout.worker import CheckoutWorker
from shared.context import Context, Service, every
from shared.streams import INSPECTED

SWEEP_SECONDS = 0.5
OUTBOX_SECONDS = 0.5
RETENTION_SECONDS = 5


def build(context: Context) -> Service:
    bell, retention = Bell(context.bus), Retention(context)
    worker = CheckoutWorker(context, bell)
    REGISTRY.register(FleetGauges(context))
    router = APIRouter()
    for routes in (
        orders_api.routes(context, bell),
        fleet_orders_api.routes(context),
        footage_api.routes(context, retention),
        catalogue_api.routes(context),
        fleet_api.routes(context),
        webhooks_api.routes(context),
        users_api.routes(context),
        console.routes(),
    ):
        router.include_router(routes)
    return Service(
        router,
        [
            *context.consumers(INSPECTED, worker.handle, worker.give_up),
            bell.relay,
            every(SWEEP_SECONDS, worker.sweep),
            every(OUTBOX_SECONDS, partial(send_due, context.database)),
            every(RETENTION_SECONDS, retention.tend),
        ],
    )
