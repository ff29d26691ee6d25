"""From everything that one video camera was seen to show, to its passages and doubts."""

from collections.abc import Sequence

from cabinet.services.detection.crossings import Passage, judge
from cabinet.services.detection.inference.geometry import Region
from cabinet.services.detection.linking import link
from cabinet.services.detection.looks import Look
from cabinet.services.detection.scenery import Pictures, Scenery
from cabinet.services.detection.shelf_check import check_shelf
from cabinet.services.detection.unseen import unseen_movements
from cabinet.shared.domain.contract import Camera, Reason


def track_video(
    looks: Sequence[Look], camera: Camera, name: str, picture: Pictures
) -> tuple[list[Passage], list[Reason]]:
    clear = [look for look in looks if look.state == "clear"]
    if not clear:
        return [], []
    shelf, paths = Region(camera.shelf, clear[0].aspect), link(clear)
    scenery = Scenery(clear, picture)
    passages, reasons = judge(paths, shelf, (clear[0].t_ms, clear[-1].t_ms), name, scenery)
    reasons = reasons or unseen_movements(clear, passages, shelf, name, scenery)
    return passages, reasons + check_shelf(paths, passages, clear, shelf, name)
