"""From every camera's tracks to the things that physically happened, each once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cabinet.shared.domain.contract import Camera, Direction, Reason, ReasonCode
from cabinet.shared.domain.findings import Candidate, Identity, Track

# Two cameras see one take this far apart: their clocks differ, and so do their shelf edges.
SAME_MOMENT_MS = 800
SAME_FLAVOUR_ODDS = 20.0  # that a return is of a SKU that is out, and not of its look-alike
UNRECOGNISED = Identity(sku=None, confidence=0, candidates=[])


@dataclass(frozen=True)
class Movement:
    type: Direction
    t_ms: int
    camera: str
    identity: Identity

    @property
    def sku(self) -> str | None:
        return self.identity.sku

    @property
    def likeliest(self) -> str | None:
        return self.identity.candidates[0].sku if self.identity.candidates else None


def weighed(track: Track) -> Identity:
    """The recogniser's answer, with a close call shifted towards the SKU whose proportions fit."""
    identity, fits = track.identity or UNRECOGNISED, track.inspection and track.inspection.fits
    if not fits or identity.sku is None:
        return identity
    rivals = [one for one in identity.candidates if one.sku in fits]
    scale = sum(one.score for one in rivals) / sum(one.score * fits[one.sku] for one in rivals)
    shifted = (
        Candidate(sku=one.sku, score=round(one.score * fits[one.sku] * scale, 4)) for one in rivals
    )
    best = sorted(shifted, key=lambda one: -one.score)
    return Identity(sku=best[0].sku, confidence=best[0].score, candidates=best)


def net_taken(movements: Iterable[Movement]) -> dict[str, int]:
    """Units that left the cabinet, by SKU; negative where more went in than came out."""
    units = Counter[str]()
    for movement in movements:
        if movement.sku is not None:
            units[movement.sku] += 1 if movement.type == "take" else -1
    return {sku: count for sku, count in sorted(units.items()) if count}


def reconcile(
    tracks: Iterable[Track], cameras: Mapping[str, Camera]
) -> tuple[list[Movement], list[Reason]]:
    """Video cameras may watch the same hand. Shelf cameras each watch a shelf of their own."""
    filmed, photographed = list[Movement](), list[Movement]()
    for track in tracks:
        (filmed if cameras[track.camera].mode == "video" else photographed).extend(
            Movement(one.type, one.t_ms, track.camera, weighed(track)) for one in track.crossings
        )
    if all(camera.mode == "snapshot" for camera in cameras.values()):
        return sorted(photographed, key=lambda movement: movement.t_ms), []
    merged = _merge(filmed)
    messages = [*_conflicts(merged, filmed), *_shelf_conflicts(merged, photographed)]
    return list(_as_taken(merged)), [
        Reason(code=ReasonCode.CAMERAS_DISAGREE, message=text) for text in messages
    ]


def _as_taken(movements: Sequence[Movement]) -> Iterator[Movement]:
    """Takes a close call on a return to be what is out."""
    out = Counter[str | None]()
    for movement in movements:
        identity = movement.identity
        if movement.type == "return" and movement.sku:
            best = max(
                identity.candidates, key=lambda x: x.score * SAME_FLAVOUR_ODDS ** (out[x.sku] > 0)
            )
            identity = identity.model_copy(update={"sku": best.sku, "confidence": best.score})
        out[identity.sku] += 1 if movement.type == "take" else -1
        yield replace(movement, identity=identity)


def _coincide(one: Movement, other: Movement) -> bool:
    return one.type == other.type and abs(one.t_ms - other.t_ms) <= SAME_MOMENT_MS


def _merge(movements: Sequence[Movement]) -> list[Movement]:
    """Keeps the surest view of each movement."""
    groups: list[list[Movement]] = []
    for movement in sorted(movements, key=lambda one: -one.identity.confidence):
        fitting = [
            group
            for group in groups
            if _coincide(group[0], movement)
            and group[0].likeliest == movement.likeliest
            and all(member.camera != movement.camera for member in group)
        ]
        if fitting:
            min(fitting, key=lambda group: abs(group[0].t_ms - movement.t_ms)).append(movement)
        else:
            groups.append([movement])
    return sorted((group[0] for group in groups), key=lambda movement: movement.t_ms)


def _conflicts(merged: Sequence[Movement], seen: Sequence[Movement]) -> Iterator[str]:
    names = sorted({movement.camera for movement in seen})
    own = {name: [movement for movement in seen if movement.camera == name] for name in names}
    nets = [net_taken(movements) for movements in own.values()]
    for sku, units in net_taken(merged).items():
        if all(net.get(sku) != units for net in nets):
            yield f'no one camera saw all that happened to "{sku}", so it may be counted twice'
    for movement in merged:
        for name, movements in own.items():
            then = {other.sku for other in movements if _coincide(movement, other)} - {None}
            here = {other.sku for other in own[movement.camera] if _coincide(movement, other)}
            if movement.sku and movement.sku not in then and then - here and name > movement.camera:
                yield (
                    f'at {movement.t_ms / 1000:.1f} s camera "{movement.camera}" saw '
                    f'"{movement.sku}" and camera "{name}" saw another product'
                )


def _shelf_conflicts(merged: Sequence[Movement], photographed: Sequence[Movement]) -> Iterator[str]:
    filmed = net_taken(merged)
    for sku, units in net_taken(photographed).items():
        if filmed.get(sku, 0) != units:
            yield f'the shelf photos show {units} of "{sku}" gone; the video, {filmed.get(sku, 0)}'
    if any(movement.sku is None for movement in photographed):
        yield "the shelf photos show a change in something that could not be recognised"
