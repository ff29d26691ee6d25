"""Behaviour on the streams: looks into what happened to each product that was put back."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from pydantic import TypeAdapter

from cabinet.services.behavior.actions import FRAME_SIDE, ActionModel
from cabinet.services.behavior.damage import DamageModel
from cabinet.services.behavior.memory_bank import MemoryBank, Photos
from cabinet.services.behavior.returns import damage_of, since_taken, ways_out
from cabinet.shared.context import Context
from cabinet.shared.domain.findings import Findings, Frame, Glimpse, Handling, Map, Track
from cabinet.shared.messaging.memo import Memo
from cabinet.shared.storage.files import digest, visit_folder
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import encode_png, shrink

VIEW_SIDE, KEY_FRAME_SIDE = 960, 480  # pixels
JUDGED = TypeAdapter(tuple[Handling, list[Map]])


class BehaviorWorker:
    def __init__(
        self, context: Context, actions: ActionModel, damage: DamageModel, memory_bank: MemoryBank
    ) -> None:
        self._bus, self._files = context.bus, context.files
        self._actions, self._damage, self._memory_bank = actions, damage, memory_bank

    def handle(self, findings: Findings) -> None:
        tracks = [self._examine_return(track, findings) for track in findings.tracks]
        answer = "ok" if any(track.handling for track in tracks) else "abstain"
        answers = {**findings.answers, "behavior": answer}
        added = {"tracks": tracks, "answers": answers, "glimpses": {}}
        self._bus.pass_on(findings.model_copy(update=added))

    def give_up(self, findings: Findings, cause: str) -> None:
        self._bus.pass_on(findings.failed("behavior", cause))

    def _pictures(self, side: int) -> Callable[[Frame], Image]:
        return cache(lambda frame: self._files.read_picture(frame, side))

    def _examine_return(self, track: Track, findings: Findings) -> Track:
        # Only a sale's video cameras send glimpses, and a surplus return is a review already.
        sku = track.identity and track.identity.sku
        taken = ways_out(track, findings.tracks)
        if track.camera not in findings.glimpses or not sku or not taken:
            return track
        glimpses = since_taken(track, taken, findings.glimpses[track.camera])
        photos = self._memory_bank.photos(sku)
        seen = [(x.views, x.sightings, x.crossings) for x in (track, *taken)]
        folder = f"{visit_folder(findings.visit_id)}/maps"
        handling, maps = Memo(self._bus, findings.visit_id).get(
            (seen, glimpses, photos),
            JUDGED,
            partial(self._judge, track, taken, glimpses, photos, folder),
        )
        return track.model_copy(update={"handling": handling, "maps": maps})

    def _judge(
        self,
        track: Track,
        taken: Sequence[Track],
        glimpses: Sequence[Glimpse],
        photos: Photos,
        folder: str,
    ) -> tuple[Handling, list[Map]]:
        action = self._actions.watch(glimpses, self._pictures(FRAME_SIDE))
        large = self._pictures(VIEW_SIDE)
        damage = damage_of(self._damage, track, taken, partial(self._memory_bank.of, photos), large)
        suspect: str | None = None
        if action and action.harm > self._actions.threshold:
            suspect = action.behavior
        elif damage and damage.damaged:
            suspect = "damage"
        keys = action.key_frames if action and suspect else []
        handling = {
            "behavior": action and action.behavior,
            "harm": round(action.harm, 4) if action else 0,
            "key_frames": [one.frame.t_ms for one in keys],
            "damage": damage and round(damage.score, 4),
            "suspect": suspect,
        }
        pictures = [
            (
                f"Key frame at {one.frame.t_ms / 1000:.1f} s",
                shrink(large(one.frame), KEY_FRAME_SIDE),
            )
            for one in keys
        ]
        if suspect and damage:
            pictures.append(("Damage to the pack", damage.picture()))
        return Handling.model_validate(handling), [self._store(folder, *one) for one in pictures]

    def _store(self, folder: str, title: str, picture: Image) -> Map:
        data = encode_png(picture)
        self._files.write(blob := f"{folder}/{digest(data)}.png", data)
        return Map(title=title, blob=blob)
