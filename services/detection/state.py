"""What detection keeps in Redis while a visit is open: each frame's scan, and its findings."""

from collections.abc import Mapping, Sequence

from cabinet.services.detection.reaches.scans import Scan
from cabinet.shared.domain.findings import Findings, Frame
from cabinet.shared.messaging.memo import KEPT_SECONDS, Memo
from cabinet.shared.messaging.streams import Bus
from cabinet.shared.messaging.visit_state import AFTER_SEAL_SECONDS, visit_key


def _content(frame: Frame) -> str:
    """Names a frame by what it shows, since a late segment changes the seq of those after it."""
    return f"{frame.digest} {frame.packets}"


class DetectionState:
    def __init__(self, bus: Bus, visit_id: str) -> None:
        self._redis, self._visit_id, self.memo = bus.redis, visit_id, Memo(bus, visit_id)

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

    def searched(self, camera: str) -> int:
        """Gives the seq before which every reach has been read."""
        return int(self._redis.hget(self._key("scans", camera), "searched") or 0)

    def keep_searched(self, camera: str, seq: int) -> None:
        self._put(self._key("scans", camera), {"searched": str(seq)})

    def sealed(self) -> Findings | None:
        entry = self._redis.get(self._key("sealed"))
        return Findings.model_validate_json(entry) if entry else None

    def seal(self, findings: Findings, cameras: Sequence[str]) -> Findings:
        """Keeps the first findings on whole footage, however many workers got this far."""
        entry = findings.model_dump_json()
        first = self._redis.set(self._key("sealed"), entry, KEPT_SECONDS, nx=True, get=True)
        pipeline = self._redis.pipeline(transaction=False)
        for camera in cameras:
            pipeline.expire(self._key("scans", camera), AFTER_SEAL_SECONDS)
        pipeline.execute()
        return Findings.model_validate_json(first) if first else findings
