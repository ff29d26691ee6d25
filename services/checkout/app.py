"""Checkout: the catalogue, the cabinets, and the order that each visit ends in."""

from fastapi import APIRouter

from services.checkout import catalogue_api, orders_api
from services.checkout.waiting import Bell
from services.checkout.worker import CheckoutWorker
from shared.context import Context, Service, every
from shared.streams import RECOGNISED

SWEEP_SECONDS = 0.5


def build(context: Context) -> Service:
    bell = Bell(context.bus)
    worker = CheckoutWorker(context, bell)
    router = APIRouter()
    router.include_router(catalogue_api.routes(context))
    router.include_router(orders_api.routes(context, bell))
    consumers = context.consumers(RECOGNISED, worker.handle, worker.give_up)
    return Service(router, [*consumers, bell.relay, every(SWEEP_SECONDS, worker.sweep)])
