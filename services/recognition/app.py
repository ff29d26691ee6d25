"""Recognition: keeps the gallery of enrolled photos, and says which SKU each track is."""

from cabinet.services.recognition.api import routes
from cabinet.services.recognition.embedder import SHIPPED_MODEL, Embedder
from cabinet.services.recognition.enrolment import Enrolment
from cabinet.services.recognition.worker import RecognitionWorker
from cabinet.shared.context import Context, Service, every
from cabinet.shared.messaging.streams import TRACKED

REFRESH_SECONDS = 5  # so that a visit seldom has to wait for the gallery to be rebuilt


def build(context: Context) -> Service:
    embedder = Embedder.load(context.load_model("recognition", SHIPPED_MODEL))
    enrolment = Enrolment(context, embedder)
    enrolment.gallery()  # a replica with a new model takes no work until it has rebuilt this
    worker = RecognitionWorker(context, enrolment)
    consumers = context.consumers(TRACKED, worker.handle, worker.give_up)
    return Service(
        routes(context, enrolment), [*consumers, every(REFRESH_SECONDS, enrolment.gallery)]
    )
