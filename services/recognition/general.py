"""General features of a crop: frozen DINOv2's, pooled and put on a sphere.

They know little of hands and blur, but tell apart products of kinds that training never saw.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from cabinet.services.recognition.modes import fit_whitening, unit
from cabinet.shared.vision.arrays import Floats, Image
from cabinet.shared.vision.patches import patch_features
from cabinet.shared.vision.runtime import Model

PROJECTION_FILE = "general.npy"  # in the recogniser's folder
SIZE = (112, 160)
DIMENSIONS, SHRINKAGE = 256, 0.2


def pooled_features(backbone: Model, crops: Sequence[Image]) -> Floats:
    """Averages over each crop, but for the patches down its sides, which are mostly background."""
    small = np.stack([cv2.resize(one, SIZE, interpolation=cv2.INTER_AREA) for one in crops])
    return np.asarray(patch_features(backbone, small)[:, :, 1:-1].mean(axis=(1, 2)))


def fit_projection(photos: Floats, views: Floats) -> Floats:
    """Fits a matrix whose last row is added, from the features of products seen in both ways.

    It keeps their main axes, and plays down those along which a view differs from its photo.
    """
    features = np.vstack([photos, views])
    mean, deviation = features.mean(axis=0), features.std(axis=0) + 1e-6
    standard = (features - mean) / deviation
    matrix = np.linalg.eigh(standard.T @ standard)[1][:, -DIMENSIONS:] / deviation[:, None]
    matrix = matrix @ fit_whitening((photos - views) @ matrix / len(views) ** 0.5, SHRINKAGE)
    return np.vstack([matrix, -mean @ matrix]).astype(np.float16)


def project(features: Floats, projection: Floats) -> Floats:
    return unit(features @ projection[:-1] + projection[-1])
