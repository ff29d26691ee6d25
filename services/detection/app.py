"""Detection: finds hands and products, follows them, and sees them cross the shelf's edge."""

from cabinet.services.detection.api import routes
from cabinet.services.detection.inference.detector import SHIPPED_MODEL, Detector
from cabinet.services.detection.worker import DetectionWorker
from cabinet.shared.context import Context, Service
from cabinet.shared.messaging.streams import FOOTAGE, PHOTOS


def build(context: Context) -> Service:
    detector = Detector(context.load_model("detection", SHIPPED_MODEL))
    worker = DetectionWorker(context, detector)
    return Service(
        routes(detector),
        [
            *context.consumers(FOOTAGE, worker.handle, worker.give_up),
            *context.consumers(PHOTOS, worker.answer),
        ],
    )
