"""Where a video shows the shelf, what stands on it before and after must agree with the tracks."""

from collections.abc import Sequence

from cabinet.services.detection.crossings import SURE_SCORE, Passage
from cabinet.services.detection.inference.geometry import Region, overlap
from cabinet.services.detection.linking import Path, is_resting
from cabinet.services.detection.looks import Look
from cabinet.shared.domain.contract import Reason, ReasonCode

LOOKS_AT_EACH_END = 3
SAME_PLACE = 0.3  # overlap; a product put back is rarely put back exactly


def check_shelf(
    paths: Sequence[Path],
    counted: Sequence[Passage],
    looks: Sequence[Look],
    shelf: Region,
    camera: str,
) -> list[Reason]:
    """`looks` are the camera's clear ones, in order."""
    gone = _only_at_start(paths, looks, shelf)
    come = _only_at_start([path[::-1] for path in paths], looks[::-1], shelf)
    crossings = [crossing for passage in counted for crossing in passage.crossings]
    taken = sum(1 if crossing.type == "take" else -1 for crossing in crossings)
    # Stock behind may slide forward or hide a return, so only an excess over the tracks tells.
    if min(taken, 0) <= gone - come <= max(taken, 0):
        return []
    message = (
        f'on the shelf of camera "{camera}", {gone} places emptied and {come} filled, '
        f"but the products seen to leave it, less those put back, come to {taken}"
    )
    return [Reason(code=ReasonCode.UNEXPLAINED_CHANGE, message=message)]


def _only_at_start(paths: Sequence[Path], looks: Sequence[Look], shelf: Region) -> int:
    """Products that stood on the shelf at first, met a hand, and whose place is empty at last."""
    opening = {look.seq for look in looks[:LOOKS_AT_EACH_END]}
    closing = [thing for look in looks[-LOOKS_AT_EACH_END:] for thing in look.products]
    count = 0
    for path in paths:
        first = path[0]
        stood = (
            first.look.seq in opening and shelf.depth(first.centre) > 0 and is_resting(path[::-1])
        )
        if stood and first.thing.score >= SURE_SCORE and any(spot.in_hand for spot in path):
            count += all(overlap(first.thing.box, thing.box) < SAME_PLACE for thing in closing)
    return count
