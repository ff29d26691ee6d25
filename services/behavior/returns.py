"""Ties a returned product to how it left, and compares the two."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from cabinet.services.behavior.actions import seen_ms
from cabinet.services.behavior.damage import HELD_SIZE, DamageModel, MaskedCrop, Memory, Verdict
from cabinet.shared.domain.findings import Frame, Glimpse, Track, View
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.crops import standing

MARGIN_MS = 300  # a product is in view a little before it crosses out, and after it crosses in
JUDGED_VIEWS, LEAST_VIEWS = 3, 2  # a glint or a missed finger is in one view; a tear is in all
OUTGOING_VIEWS = 3
LEAST_SEEN_MS = 1500  # nobody opens a pack and puts it back in less
LEAST_SHOWN = 0.3  # of a view's rectangle
SHUTTER_MS = 10  # typical; firmware does not say
LEAST_PIXELS = 40  # the side of a square of a product's area; a tear in a smaller one is a speck


def ways_out(returned: Track, tracks: Sequence[Track]) -> list[Track]:
    """The earlier takes that this may be the return of, in order. Empty if it is no return."""
    if not returned.crossings or returned.crossings[-1].type != "return" or not returned.identity:
        return []
    takes = [
        track
        for track in tracks
        if track.camera == returned.camera
        and track.crossings
        and track.crossings[0].type == "take"
        and track.crossings[0].t_ms <= returned.crossings[-1].t_ms
    ]
    same = [one for one in takes if one.identity and one.identity.sku == returned.identity.sku]
    # No more come back than went out. Any further track on the leg is a piece of one, or a surplus.
    likelier = [
        one
        for one in tracks
        if (one.camera, one.crossings) == (returned.camera, returned.crossings)
        and one.identity
        and one.identity.sku == returned.identity.sku
        and one.chance > returned.chance
    ]
    if len(likelier) >= len(same or takes):
        return []
    return sorted(same or takes, key=lambda one: one.crossings[0].t_ms)


def since_taken(
    returned: Track, taken: Sequence[Track], glimpses: Sequence[Glimpse]
) -> list[Glimpse]:
    """Empty if the product was hardly in view, as when it was carried out of the picture."""
    start, end = taken[0].crossings[0].t_ms, returned.crossings[-1].t_ms
    out = [one for one in glimpses if one.product and start <= one.frame.t_ms <= end]
    if seen_ms(out).max(initial=0) < LEAST_SEEN_MS:
        return []
    return [one for one in glimpses if start - MARGIN_MS <= one.frame.t_ms <= end + MARGIN_MS]


def damage_of(
    model: DamageModel,
    returned: Track,
    taken: Sequence[Track],
    recall: Callable[[], Memory | None],
    picture: Callable[[Frame], Image],
) -> Verdict | None:
    """The least damage that a good view shows, beside the enrolled photos and its way out.

    One view under the threshold clears it, so the rest are then not judged.
    """

    def usable(track: Track, views: Sequence[View], most: int) -> list[MaskedCrop]:
        large = (x for x in views[:most] if _pixels(x, picture(x.frame)) >= LEAST_PIXELS)
        shown = (_shown(track, view, picture(view.frame)) for view in large)
        return [one for one in shown if one.region.mean() >= LEAST_SHOWN]

    left_at = taken[-1].crossings[0].t_ms
    middle = (left_at + returned.crossings[-1].t_ms) / 2
    # Any later, and the view may show the damage too.
    early = [
        view for view in taken[-1].views if view.frame.t_ms <= min(middle, left_at + 2 * MARGIN_MS)
    ]
    late = [view for view in returned.views if view.frame.t_ms > middle]
    judged = usable(returned, late, JUDGED_VIEWS)
    if len(judged) < LEAST_VIEWS or (enrolled := recall()) is None:
        return None
    verdicts = list[Verdict]()
    memory = model.with_way_out(enrolled, usable(taken[-1], early, OUTGOING_VIEWS))
    for one in judged:
        verdicts.append(model.judge(one, memory))
        if not verdicts[-1].damaged:
            break
    return min(verdicts, key=lambda one: one.peak)


def _pixels(view: View, picture: Image) -> float:
    corners = np.array(view.outline.corners) * picture.shape[1::-1]
    return float(np.sqrt(np.linalg.norm(corners[[1, 3]] - corners[0], axis=1).prod()))


def _shown(track: Track, view: View, picture: Image) -> MaskedCrop:
    """With the hand's motion about that frame, turned into the crop's own pixels."""
    near = sorted(track.sightings, key=lambda one: abs(one.t_ms - view.frame.t_ms))[:3]
    first, *_, last = sorted(near * 2, key=lambda one: one.t_ms)
    size = np.array(picture.shape[1::-1])
    moved = np.subtract(last.box, first.box).reshape(2, 2).mean(axis=0) * size
    corners = standing(np.array(view.outline.corners) * size)
    axes = (corners[[1, 3]] - corners[0]) / np.array(HELD_SIZE)[:, None]
    across, down = (
        np.linalg.pinv(axes.T) @ moved * SHUTTER_MS / max(last.t_ms - first.t_ms, SHUTTER_MS)
    )
    motion = float(np.clip(across, -60, 60)), float(np.clip(down, -60, 60))
    return replace(MaskedCrop.outlined(picture, view.outline), motion=motion)
