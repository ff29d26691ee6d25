"""What detection keeps in Redis while a visit is open: each frame's scan, and each leg's cues."""

from collections.abc import Mapping, Sequence

from cabinet.services.detection.reaches.cues import LegCues
from cabinet.services.detection.reaches.scans import Scan
from cabinet.shared.domain.findings import Findings, Frame
from cabinet.shared.messaging.streams import Bus
from cabinet.shared.messaging.visit_state import AFTER_SEAL_SECONDS, visit_key

# Scans and cues can be worked out again from the frames, so they need not last.
KEPT_SECONDS = 600


def _content(frame: Frame) -> str:
    """Names a frame by what it shows, since a late segment changes the seq of those after it."""
    return f"{frame.digest} {frame.packets}"


class DetectionState:
    def __init__(self, bus: Bus, visit_id: str) -> None:
        self._redis, self._visit_id = bus.redis, visit_id

    def _key(self, *parts: str) -> str:
        return visit_key(self._visit_id, *parts)

    def _put(self, key: str, entries: Mapping[str, str]) -> None:
        self._redis.pipeline(transaction=False).hset(key, mapping=entries).expire(
            key, KEPT_SECONDS
        ).execute()

    def scans(self, camera: str, frames: Mapping[int, Frame]) -> dict[int, Scan]:
        names = list(map(_content, frames.values()))
        entries = self._redis.hmget(self._key("scans", camera), names) if names else []
        pairs = zip(frames, entries, strict=True)
        return {seq: Scan.model_validate_json(entry) for seq, entry in pairs if entry}

    def keep_scans(self, camera: str, scans: Mapping[Frame, Scan]) -> None:
        if scans:
            self._put(
                self._key("scans", camera),
                {_content(frame): x.model_dump_json() for frame, x in scans.items()},
            )

    def claim(self, camera: str, work: str) -> bool:
        """Says whether this worker is the first to take on a leg, or all of a streak's."""
        key, pipeline = self._key("legs", camera), self._redis.pipeline(transaction=False)
        return bool(pipeline.hsetnx(key, work, "").expire(key, KEPT_SECONDS).execute()[0])

    def searched(self, camera: str) -> int:
        """Gives the seq before which every reach has been read."""
        return int(self._redis.hget(self._key("legs", camera), "searched") or 0)

    def keep_searched(self, camera: str, seq: int) -> None:
        self._put(self._key("legs", camera), {"searched": str(seq)})

    def leg(self, camera: str, leg: str) -> LegCues | None:
        entry = self._redis.hget(self._key("legs", camera), leg)
        return LegCues.model_validate_json(entry) if entry else None

    def keep_leg(self, camera: str, leg: str, cues: LegCues) -> None:
        if cues.lost:  # they may be sent again
            self._redis.hdel(self._key("legs", camera), leg)
        else:
            self._put(self._key("legs", camera), {leg: cues.model_dump_json()})

    def sealed(self) -> Findings | None:
        entry = self._redis.get(self._key("sealed"))
        return Findings.model_validate_json(entry) if entry else None

    def seal(self, findings: Findings, cameras: Sequence[str]) -> Findings:
        """Keeps the first findings on whole footage, however many workers got this far."""
        entry = findings.model_dump_json()
        first = self._redis.set(self._key("sealed"), entry, KEPT_SECONDS, nx=True, get=True)
        pipeline = self._redis.pipeline(transaction=False)
        for key in (self._key(part, camera) for camera in cameras for part in ("scans", "legs")):
            pipeline.expire(key, AFTER_SEAL_SECONDS)
        pipeline.execute()
        return Findings.model_validate_json(first) if first else findings
