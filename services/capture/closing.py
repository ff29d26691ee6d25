"""What firmware declares when the door has locked, and whether that fits what it sent."""

from collections.abc import Mapping, Set
from typing import Annotated

from pydantic import Field

from cabinet.shared.domain.contract import Body, Identifier
from cabinet.shared.errors import ConflictError, InputError
from cabinet.shared.storage.tables import VisitRow
from cabinet.shared.vision.video import MAX_FRAMES, MAX_T_MS


class Closing(Body):
    frames: dict[Identifier, Annotated[int, Field(ge=0, le=MAX_FRAMES, strict=True)]] = {}
    locked_ms: int | None = Field(None, ge=0, le=MAX_T_MS, description="The t_ms of locking.")
    stayed_locked: bool = Field(False, strict=True, description="It was never unlocked.")


def check_counts(
    visit: VisitRow, counts: dict[str, int], stored: Mapping[str, set[int]], filmed: Set[str]
) -> None:
    """A count that was too high may be lowered, for as long as the footage is not whole.

    The `filmed` cameras sent video, and need no count.
    """
    if visit.counts is not None:
        found = {name: len(stored[name]) for name in filmed}
        given, declared = found | counts, found | visit.counts
        if given == declared:
            return
        lowered = given.keys() == declared.keys() and all(
            len(stored[name]) <= given[name] <= declared[name] for name in given
        )
        if visit.sealed or not lowered:
            raise ConflictError(f"the visit was already closed with the counts {visit.counts}")
    for camera, seqs in stored.items():
        count = counts.get(camera, len(seqs) if camera in filmed else 0)
        if camera in filmed and count < len(seqs):
            raise ConflictError(
                f'the video of camera "{camera}" has {len(seqs)} frames, not {count}'
            )
        if seqs and max(seqs) >= count:
            raise InputError(
                f'camera "{camera}" sent seq {max(seqs)}, so "frames" must give it a count of at '
                f"least {max(seqs) + 1}"
            )
