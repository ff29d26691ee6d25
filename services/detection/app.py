"""Detection: finds each reach across the shelf's edge, and sees what the hand carries."""

import numpy as np

from cabinet.services.detection.api import routes
from cabinet.services.detection.inference.detector import SHIPPED_MODEL, Detector
from cabinet.services.detection.reaches import finder
from cabinet.services.detection.worker import DetectionWorker
from cabinet.shared.context import Context, Service
from cabinet.shared.messaging.streams import FOOTAGE, PHOTOS


def build(context: Context) -> Service:
    detector = Detector(context.load_model("detection", SHIPPED_MODEL))
    # The first run lays out memory and picks kernels.
    detector.detect(np.zeros((8, 8, 3), np.uint8), use="crops")
    worker = DetectionWorker(context, detector, context.load_model("reaches", finder.SHIPPED_MODEL))
    return Service(
        routes(detector),
        [
            *context.consumers(FOOTAGE, worker.handle, worker.give_up),
            *context.consumers(PHOTOS, worker.answer),
        ],
    )
