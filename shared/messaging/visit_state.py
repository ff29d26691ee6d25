"""An open visit's progress in Redis: which frames are stored. It is sets, never counters."""

import time
from collections.abc import Iterable, Sequence

from cabinet.shared.domain.findings import Frame
from cabinet.shared.errors import ConflictError
from cabinet.shared.messaging.streams import Bus

LATE_FOOTAGE_SECONDS = 24 * 3600  # how long missing frames may still decide a review again
AFTER_SEAL_SECONDS = 30  # longer than any upload that was under way when the visit was decided

# All of an upload or none of it. ARGV is the time, the expiry, then seq, signature, frame triples.
_STORE = """
for i = 3, #ARGV, 3 do
  local known = redis.call('HGET', KEYS[1], ARGV[i])
  if known then
    local frame = cjson.decode(known)
    if frame.t_ms .. ' ' .. frame.digest ~= ARGV[i + 1] then return {tonumber(ARGV[i]), 0} end
  end
end
for i = 3, #ARGV, 3 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2]) end
redis.call('EXPIRE', KEYS[1], ARGV[2])
redis.call('SET', KEYS[2], ARGV[1], 'EX', ARGV[2])
return {-1, redis.call('EXISTS', KEYS[3])}
"""


def conflict(camera: str, seq: int) -> ConflictError:
    return ConflictError(f'camera "{camera}" already sent seq {seq} with other content or t_ms')


def spans(seqs: Sequence[int], most: int = 8) -> str:
    """Sorted numbers as a person would list them: "3, 17-26"."""
    runs: list[list[int]] = []
    for seq in seqs:
        if runs and runs[-1][1] == seq - 1:
            runs[-1][1] = seq
        else:
            runs.append([seq, seq])
    listed = [str(first) if first == last else f"{first}-{last}" for first, last in runs[:most]]
    return ", ".join(listed) + (" and more" if len(runs) > most else "")


def visit_key(visit_id: str, *parts: str) -> str:
    """Names one of a visit's keys. They all lie on one node of a cluster."""
    return "/".join([f"visit:{{{visit_id}}}", *parts])


class VisitState:
    def __init__(self, bus: Bus, visit_id: str) -> None:
        self._redis, self._visit_id = bus.redis, visit_id

    def _key(self, *parts: str) -> str:
        return visit_key(self._visit_id, *parts)

    def store(self, camera: str, frames: Sequence[Frame]) -> bool:
        """Returns whether the visit had been marked closed by then."""
        fields = [
            field
            for frame in frames
            for field in (frame.seq, f"{frame.t_ms} {frame.digest}", frame.model_dump_json())
        ]
        keys = self._key("frames", camera), self._key("uploaded"), self._key("closed")
        arguments = time.time(), LATE_FOOTAGE_SECONDS, *fields
        clash, closed = self._redis.eval(_STORE, len(keys), *keys, *arguments)
        if clash >= 0:
            raise conflict(camera, clash)
        return bool(closed)

    def mark_closed(self) -> None:
        self._redis.set(self._key("closed"), 1, LATE_FOOTAGE_SECONDS)

    def last_upload(self) -> float:
        return float(self._redis.get(self._key("uploaded")) or 0)

    def stored_count(self, camera: str) -> int:
        return int(self._redis.hlen(self._key("frames", camera)))

    def stored(self, camera: str) -> set[int]:
        return {int(seq) for seq in self._redis.hkeys(self._key("frames", camera))}

    def frames(self, camera: str, seqs: Sequence[int] | None = None) -> dict[int, Frame]:
        entries = self._entries(self._key("frames", camera), seqs)
        return {seq: Frame.model_validate_json(entry) for seq, entry in entries.items()}

    def _entries(self, key: str, seqs: Sequence[int] | None) -> dict[int, bytes]:
        if seqs is None:
            pairs = [(int(seq), entry) for seq, entry in self._redis.hgetall(key).items()]
        else:
            pairs = list(zip(seqs, self._redis.hmget(key, seqs) if seqs else [], strict=True))
        return {seq: entry for seq, entry in sorted(pairs) if entry is not None}

    def release(self, cameras: Iterable[str]) -> None:
        """Lets the keys go, once the evidence file holds what must last."""
        keys = [self._key("frames", camera) for camera in cameras]
        pipeline = self._redis.pipeline(transaction=False)
        for key in (*keys, *map(self._key, ("uploaded", "closed"))):
            pipeline.expire(key, AFTER_SEAL_SECONDS)
        pipeline.execute()
