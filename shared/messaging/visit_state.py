"""An open visit's progress in Redis: which frames are stored. It is sets, never counters."""

import time
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import accumulate
from typing import Any

from pydantic import TypeAdapter

from cabinet.shared.domain.coverage import Span, Stretch, missing_stretches
from cabinet.shared.domain.findings import Frame
from cabinet.shared.errors import ConflictError, TooLargeError
from cabinet.shared.messaging.streams import Bus
from cabinet.shared.vision.video import MAX_FRAMES

LATE_FOOTAGE_SECONDS = 24 * 3600  # how long missing frames may still decide a review again
AFTER_SEAL_SECONDS = 30  # longer than any upload that was under way when the visit was decided
OVERLAP_MS = 150  # of two segments, that is put down to their start_ms being a little off
SEGMENT = TypeAdapter(list[Frame])
MEMO = "memo"
CAMERA_KEYS = "frames", "spans", "segments"

# All of an upload or none of it. ARGV is the time, the expiry, then seq, signature, frame triples.
_STORE = """
if redis.call('EXISTS', KEYS[4]) == 1 then return {tonumber(ARGV[3]), 0} end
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
# ARGV is the time, the expiry, the first and last t_ms, then the frames' count, digest and list.
_STORE_SEGMENT = f"""
if redis.call('EXISTS', KEYS[1]) == 1 then return {{'clash', 0}} end
local own, frames = table.concat(ARGV, ' ', 4, 6), tonumber(ARGV[5])
local spans = redis.call('HGETALL', KEYS[4])
for i = 1, #spans, 2 do
  local last, count = string.match(spans[i + 1], '(%d+) (%d+)')
  if spans[i] == ARGV[3] then
    if spans[i + 1] ~= own then return {{'clash', 0}} end
  elseif math.min(last, ARGV[4]) - math.max(spans[i], ARGV[3]) > {OVERLAP_MS} then
    return {{'clash', 0}}
  else
    frames = frames + count
  end
end
if frames > {MAX_FRAMES} then return {{'full', 0}} end
redis.call('HSET', KEYS[4], ARGV[3], own)
redis.call('HSET', KEYS[5], ARGV[3], ARGV[7])
for i = 4, 5 do redis.call('EXPIRE', KEYS[i], ARGV[2]) end
redis.call('SET', KEYS[2], ARGV[1], 'EX', ARGV[2])
return {{'', redis.call('EXISTS', KEYS[3])}}
"""


def video_conflict(camera: str, frames: Sequence[Frame]) -> ConflictError:
    return ConflictError(
        f'camera "{camera}" sent video from {frames[0].t_ms} to {frames[-1].t_ms} ms that does not '
        "fit its other footage; give each segment its own start_ms, and close after the last"
    )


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
        clash, closed = self._run(_STORE, camera, *fields)
        if clash >= 0:
            raise conflict(camera, clash)
        return bool(closed)

    def store_segment(self, camera: str, frames: Sequence[Frame]) -> bool:
        """The same for a stretch of video. Its frames are numbered only when they are read."""
        listed = SEGMENT.dump_json(list(frames))
        span = frames[0].t_ms, frames[-1].t_ms, len(frames), sha256(listed).hexdigest()
        fault, closed = self._run(_STORE_SEGMENT, camera, *span, listed)
        if fault == b"full":
            raise TooLargeError(f'camera "{camera}" is past the limit of {MAX_FRAMES:,} frames')
        if fault:
            raise video_conflict(camera, frames)
        return bool(closed)

    def _run(self, script: str, camera: str, *fields: object) -> Any:
        frames, spans, segments = (self._key(part, camera) for part in CAMERA_KEYS)
        keys = frames, self._key("uploaded"), self._key("closed"), spans, segments
        return self._redis.eval(
            script, len(keys), *keys, time.time(), LATE_FOOTAGE_SECONDS, *fields
        )

    def mark_closed(self) -> None:
        self._redis.set(self._key("closed"), 1, LATE_FOOTAGE_SECONDS)

    def is_closed(self) -> bool:
        return bool(self._redis.exists(self._key("closed")))

    def last_upload(self) -> float:
        return float(self._redis.get(self._key("uploaded")) or 0)

    def spans(self, camera: str) -> list[Span]:
        """Lists the camera's video segments, in order."""
        entries = self._redis.hgetall(self._key("spans", camera)).items()
        return sorted(Span(int(first), *map(int, rest.split()[:2])) for first, rest in entries)

    def stored(self, camera: str) -> set[int]:
        if spans := self.spans(camera):
            return set(range(sum(one.frames for one in spans)))
        return {int(seq) for seq in self._redis.hkeys(self._key("frames", camera))}

    def missing(self, camera: str, count: int, locked_ms: int | None) -> list[int] | list[Stretch]:
        """Lists the stretches that its video lacks, or else the frames of the declared `count`."""
        if (spans := self.spans(camera)) and (stretches := missing_stretches(spans, locked_ms)):
            return stretches
        if self._redis.hlen(self._key("frames", camera)) >= count:
            return list[int]()
        return sorted(set(range(count)) - self.stored(camera))

    def frames(self, camera: str, seqs: Sequence[int] | None = None) -> dict[int, Frame]:
        entries = self._entries(self._key("frames", camera), seqs)
        if not entries and (spans := self.spans(camera)):
            return self._segment_frames(camera, spans, seqs)
        return {seq: Frame.model_validate_json(entry) for seq, entry in entries.items()}

    def _segment_frames(
        self, camera: str, spans: Sequence[Span], seqs: Sequence[int] | None
    ) -> dict[int, Frame]:
        """Numbers the frames through all the segments that have come."""
        *starts, total = accumulate((one.frames for one in spans), initial=0)
        wanted = set(range(total) if seqs is None else seqs)
        low, high = min(wanted, default=total), max(wanted, default=0)
        chosen = [n for n, at in enumerate(starts) if low < at + spans[n].frames and at <= high]
        entries = self._entries(self._key("segments", camera), [spans[n].first for n in chosen])
        frames = {}
        for n in (n for n in chosen if spans[n].first in entries):
            earliest = spans[n - 1].last + 1 if n else 0
            for seq, frame in enumerate(SEGMENT.validate_json(entries[spans[n].first]), starts[n]):
                if seq in wanted:
                    t_ms = max(frame.t_ms, earliest)
                    frames[seq] = frame.model_copy(update={"seq": seq, "t_ms": t_ms})
        return frames

    def _entries(self, key: str, seqs: Sequence[int] | None) -> dict[int, bytes]:
        if seqs is None:
            pairs = [(int(seq), entry) for seq, entry in self._redis.hgetall(key).items()]
        else:
            pairs = list(zip(seqs, self._redis.hmget(key, seqs) if seqs else [], strict=True))
        return {seq: entry for seq, entry in sorted(pairs) if entry is not None}

    def release(self, cameras: Iterable[str]) -> None:
        """Lets the keys go, once the evidence file holds what must last."""
        keys = [self._key(part, camera) for camera in cameras for part in CAMERA_KEYS]
        pipeline = self._redis.pipeline(transaction=False)
        for key in (*keys, *map(self._key, ("uploaded", "closed", MEMO))):
            pipeline.expire(key, AFTER_SEAL_SECONDS)
        pipeline.execute()
