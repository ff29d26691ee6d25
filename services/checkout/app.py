"""Checkout: the catalogue, the cabinets, the order that each visit ends in, and the console."""

from fastapi import APIRouter
from prometheus_client import REGISTRY

from cabinet.services.checkout.audit import api as audit_api
from cabinet.services.checkout.catalogue import api as catalogue_api
from cabinet.services.checkout.catalogue import candidates_api, fleet_api, import_api
from cabinet.services.checkout.console import pages, users_api
from cabinet.services.checkout.evidence import api as evidence_api
from cabinet.services.checkout.evidence.retention import Retention
from cabinet.services.checkout.metrics import FleetGauges
from cabinet.services.checkout.orders import api as orders_api
from cabinet.services.checkout.orders import fleet_api as fleet_orders_api
from cabinet.services.checkout.orders.notifier import OrderNotifier
from cabinet.services.checkout.webhooks import api as webhooks_api
from cabinet.services.checkout.webhooks.sender import Sender
from cabinet.services.checkout.worker import CheckoutWorker
from cabinet.shared.context import Context, Service, every
from cabinet.shared.messaging.streams import INSPECTED

SWEEP_SECONDS = 0.5
OUTBOX_SECONDS = 0.5
RETENTION_SECONDS = 5


def build(context: Context) -> Service:
    notifier, retention = OrderNotifier(context.bus), Retention(context)
    worker = CheckoutWorker(context, notifier)
    REGISTRY.register(FleetGauges(context))
    router = APIRouter()
    for routes in (
        orders_api.routes(context, notifier),
        fleet_orders_api.routes(context),
        evidence_api.routes(context, retention),
        catalogue_api.routes(context),
        fleet_api.routes(context),
        import_api.routes(context),
        candidates_api.routes(context),
        audit_api.routes(context),
        webhooks_api.routes(context),
        users_api.routes(context),
        pages.routes(),
    ):
        router.include_router(routes)
    return Service(
        router,
        [
            *context.consumers(INSPECTED, worker.handle, worker.give_up),
            notifier.relay,
            every(SWEEP_SECONDS, worker.sweep),
            every(OUTBOX_SECONDS, Sender(context.database).send_due),
            every(RETENTION_SECONDS, retention.apply_retention),
        ],
    )
