"""What a cabinet's heartbeats say of it, and the faults that follow."""

import time
from typing import Annotated, Literal

from pydantic import Field

from cabinet.shared.domain.contract import MAX_CAMERAS, Body, Identifier, Value
from cabinet.shared.settings import Settings
from cabinet.shared.storage.tables import CabinetRow

SILENT_SECONDS = 300  # five heartbeats missed
DOOR_OPEN_SECONDS = 300
Celsius = Annotated[float, Field(ge=-80, le=100)]
Fault = Literal["warm", "camera", "paused", "retired", "door_open", "silent"]
NOT_SELLING = {"warm", "camera", "paused", "retired"}


class Heartbeat(Body):
    """What is left out stays as it was last reported."""

    temperature_c: Celsius | None = None
    door: Literal["open", "shut"] | None = None
    cameras: dict[Identifier, Literal["ok", "dead"]] = Field({}, max_length=MAX_CAMERAS)


class Health(Value):
    temperature_c: float | None = None
    warm_since: float | None = None
    # The warmest reading since it had been warm for too long. Cooling does not mend the goods, so
    # this stays until a person has checked them.
    spoilt_at_c: float | None = None
    door_open_since: float | None = None
    dead_cameras: list[str] = []


def health_of(cabinet: CabinetRow) -> Health:
    return Health.model_validate(cabinet.health or {})


def record(cabinet: CabinetRow, beat: Heartbeat, settings: Settings) -> None:
    health, now = health_of(cabinet).model_dump(), time.time()
    if (degrees := beat.temperature_c) is not None:
        warmest = settings.warmest_c if cabinet.warmest_c is None else cabinet.warmest_c
        since = health["warm_since"]
        # It may have been warm until this very reading.
        if since and now - since > 60 * settings.warm_minutes:
            readings = degrees, health["temperature_c"], health["spoilt_at_c"]
            health["spoilt_at_c"] = max(one for one in readings if one is not None)
        health["temperature_c"] = degrees
        health["warm_since"] = (since or now) if degrees > warmest else None
    if beat.door:
        since = health["door_open_since"] or now
        health["door_open_since"] = since if beat.door == "open" else None
    states = dict.fromkeys(health["dead_cameras"], "dead") | beat.cameras
    dead = [name for name in cabinet.config["cameras"] if states.get(name) == "dead"]
    cabinet.health, cabinet.last_seen = health | {"dead_cameras": dead}, now


def goods_checked(cabinet: CabinetRow) -> None:
    cabinet.health = health_of(cabinet).model_dump() | {"spoilt_at_c": None, "warm_since": None}


def faults_of(cabinet: CabinetRow) -> dict[Fault, str]:
    if cabinet.state == "retired":
        return {"retired": "it is retired"}
    health, now, faults = health_of(cabinet), time.time(), dict[Fault, str]()
    if cabinet.state == "paused":
        faults["paused"] = "it is paused"
    if health.spoilt_at_c is not None:
        faults["warm"] = (
            f"it was too warm for too long, up to {health.spoilt_at_c:g} °C; "
            "a person must check the goods"
        )
    if dead := [name for name in health.dead_cameras if name in cabinet.config["cameras"]]:
        faults["camera"] = " and ".join(f'camera "{name}" is dead' for name in dead)
    if health.door_open_since and now - health.door_open_since > DOOR_OPEN_SECONDS:
        minutes = (now - health.door_open_since) // 60
        faults["door_open"] = f"its door has been open for {minutes:.0f} minutes"
    if cabinet.last_seen and now - cabinet.last_seen > SILENT_SECONDS:
        faults["silent"] = "it has stopped sending heartbeats"
    return faults
