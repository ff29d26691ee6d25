"""Capture: opens and closes visits, and stores their frames."""

from services.capture.api import routes
from services.capture.intake import Intake
from shared.context import Context, Service


def build(context: Context) -> Service:
    return Service(routes(Intake(context)))
