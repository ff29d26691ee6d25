"""Frozen DINOv2 patch features, which detection and recognition both read."""

from pathlib import Path

import numpy as np

from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.runtime import Model

SHIPPED_FEATURES = Path(__file__).parent / "features"


def patch_features(backbone: Model, images: Image) -> Floats:
    """Runs a frozen backbone on (batch, height, width, 3) pixels."""
    if backbone.device != "cpu":
        return backbone.run({"images": images})[0]
    # In int8 a batch shares one scale, so a picture's features would depend on its neighbours.
    return np.concatenate([backbone.run({"images": image[None]})[0] for image in images])
