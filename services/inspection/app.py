"""Inspection: knows a pack by its outline, and sees when a returned one is crushed."""

from cabinet.services.inspection.api import routes
from cabinet.services.inspection.classifier import SHIPPED_MODEL, ShapeSet
from cabinet.services.inspection.sets import ShapeSets
from cabinet.services.inspection.worker import InspectionWorker
from cabinet.shared.context import Context, Service
from cabinet.shared.messaging.streams import WATCHED


def build(context: Context) -> Service:
    shapes = ShapeSet(context.load_model("shape", SHIPPED_MODEL))
    worker = InspectionWorker(context, shapes)
    consumers = context.consumers(WATCHED, worker.handle, worker.give_up)
    return Service(routes(ShapeSets(context, shapes)), consumers)
