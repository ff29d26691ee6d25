"""Which products of a range will cause reviews, and which photo would help each most."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from cabinet.services.recognition.gallery import Embeddings, Gallery
from cabinet.services.recognition.probes import PROBES
from cabinet.shared.domain.contract import Value

PROBE_FIDELITY = 0.7
CONFUSED_CHANCE = 0.1
READY_SHARE = 0.6  # the probes are poorer than most views


class Readiness(Value):
    sku: str
    ready: bool
    sure_share: float  # of synthetic poor views of it, those that are recognised surely enough
    confused_with: list[str]
    advice: str


def assess(gallery: Gallery, sku: str, stocked: Collection[str], least: float) -> Readiness:
    """Shows the gallery a product's probes. `least` is the confidence that settles."""
    if sku not in gallery:
        return Readiness(
            sku=sku, ready=False, sure_share=0, confused_with=[], advice="It has no photos."
        )
    chances, rivals = [], Counter[str]()
    for probe in gallery.probes_of(sku):
        identity, _ = gallery.identify(Embeddings(probe[None], np.array([PROBE_FIDELITY])), stocked)
        scores = {one.sku: one.score for one in identity.candidates}
        chances.append(scores.pop(sku, 0))
        rivals.update(x for x, score in scores.items() if score >= CONFUSED_CHANCE)
    rivals.update(x for x in gallery.find_look_alikes(sku) if not stocked or x in stocked)
    share, confused = (
        float(np.mean(np.array(chances) >= least)),
        [x for x, _ in rivals.most_common()],
    )
    weakest = list(PROBES)[np.reshape(chances, (-1, len(PROBES))).mean(axis=0).argmin()]
    advice = f"Add {weakest}."
    if confused:
        names = " and ".join(f'"{other}"' for other in confused[:2])
        advice = f"It may be taken for {names}. Add a close photo of where they differ."
    return Readiness(
        sku=sku,
        ready=share >= READY_SHARE,
        sure_share=round(share, 2),
        confused_with=confused,
        advice=advice,
    )
