"""Capture: opens and closes visits, and stores their frames."""

from cabinet.services.capture.api import routes
from cabinet.services.capture.intake import Intake
from cabinet.shared.context import Context, Service


def build(context: Context) -> Service:
    return Service(routes(Intake(context)))
