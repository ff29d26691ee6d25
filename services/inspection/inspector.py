"""What a track's outline says: its form, which look-alike it fits, and whether it was crushed."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from cabinet.services.inspection.classifier import ShapeSet
from cabinet.services.inspection.deviation import Deviation, deviation
from cabinet.services.inspection.signals import centred
from cabinet.services.inspection.silhouettes import Silhouette, from_mask
from cabinet.shared.domain.findings import Identity, Outline, Track
from cabinet.shared.vision.arrays import Floats
from cabinet.shared.vision.crops import decode_outline_mask

RIVAL_SCORE = 0.02  # a candidate below this is not a close call, whatever its proportions
LEAST_FILL = 0.4  # of its rectangle; a mask that fills less has fallen apart
CLEAR_OCCLUSION = 0.01
PROPORTION_SPREAD = 0.12  # of the log of length over width, between two views of one pack
# Of views, which are foreshortened and say nothing of proportions. At this share, proportions
# alone can tip an even call but not settle it.
TILTED_SHARE = 0.17
CRUSHED_DEVIATION = (
    0.16  # radii; about twice what the detector's masks of whole cartons usually differ by
)
LEAST_VIEWS = 2  # one bad mask must not accuse a shopper


def extract_silhouette(outline: Outline) -> Silhouette | None:
    """Traces the mask at its true proportions. None where a hand or a poor mask spoils it."""
    if not outline.product_mask or outline.occlusion > CLEAR_OCCLUSION:
        return None
    mask = decode_outline_mask(outline.product_mask)
    if mask.mean() < LEAST_FILL:
        return None
    smooth = cv2.resize(mask * 255, (96, round(96 * min(outline.elongation, 8))))
    return from_mask((cv2.blur(smooth, (5, 5)) > 127).astype(np.uint8))


def extract_clear_silhouettes(track: Track) -> list[Silhouette]:
    found = (extract_silhouette(view.outline) for view in track.views if view.clear)
    return [silhouette for silhouette in found if silhouette]


def classify_form(shapes: ShapeSet, silhouettes: Sequence[Silhouette]) -> str | None:
    """Names the form (bottle, can, box or bag), if most views agree."""
    names = [shapes.classify(silhouette).name for silhouette in silhouettes]
    return next((name for name in names if 2 * names.count(name) > len(names)), None)


def find_rivals(identity: Identity) -> list[str]:
    """Lists the SKUs in a close call; none if it is not one."""
    likely = [one.sku for one in identity.candidates if one.score >= RIVAL_SCORE]
    return likely if len(likely) > 1 else []


def score_proportions(track: Track, enrolled: Mapping[str, Sequence[Outline]]) -> dict[str, float]:
    """Scores how well its length over width fits each of those SKUs, up to 1. Empty to abstain."""
    seen = [view.outline.elongation for view in track.views if view.clear]
    known = {
        sku: [one.elongation for one in outlines if extract_silhouette(one)]
        for sku, outlines in enrolled.items()
    }
    if not seen or not all(known.values()):
        return {}
    misses = {
        sku: np.abs(np.log(np.median(seen) / np.array(values))).min()
        for sku, values in known.items()
    }
    return {
        sku: round(
            TILTED_SHARE
            + (1 - TILTED_SHARE) * float(np.exp(-((miss / PROPORTION_SPREAD) ** 2) / 2)),
            3,
        )
        for sku, miss in misses.items()
    }


def measure_change(
    returned: Sequence[Silhouette], intact: Sequence[Silhouette]
) -> Deviation | None:
    """Measures the least that any view of a returned product departs from how it should look."""
    if len(returned) < LEAST_VIEWS or not intact:
        return None
    known: Floats = np.array([centred(silhouette)[0] for silhouette in intact])
    return min((deviation(centred(one)[0], known) for one in returned), key=lambda one: one.score)
