"""Finds where a product differs from a memory of how it normally looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from cabinet.shared.domain.findings import Outline
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import CROP_SIZE, crop, decode_outline_mask
from cabinet.shared.vision.images import GREY, smear
from cabinet.shared.vision.runtime import Model

SHIPPED_MODEL = Path(__file__).parent / "damage_model"
ENCODER = "encoder"  # its folder, inside the damage model's
TERMS = ("shallow", "deep", "memory", "doubt")
STRIDE = 8  # pixels a code
MOST_ITEMS = 4096  # codes in one memory
SKETCH = 24  # dimensions in which items are chosen
SMOOTHING = 2.0  # of the maps, which are at half the picture's resolution
SQUARE = (256, 256)


class Fusion(BaseModel):
    """The logistic model that joins the maps: a bias, and a weight for each of `TERMS`."""

    bias: float
    shallow: float = 0
    deep: float = 0
    memory: float = 0
    doubt: float = 0


class DamageCard(BaseModel):
    fusion: Fusion
    threshold: float  # the score above which a product counts as damaged


@dataclass(frozen=True)
class MaskedCrop:
    """A picture with sides that 16 divides, and the pixels of it that are the product."""

    image: Image
    region: Mask
    motion: tuple[float, float] = (0, 0)  # of the hand while the shutter was open, in its pixels

    @classmethod
    def whole(cls, image: Image) -> "MaskedCrop":
        square = cv2.resize(image, SQUARE, interpolation=cv2.INTER_AREA)
        return cls(square, np.ones(SQUARE, np.uint8))

    @classmethod
    def outlined(cls, picture: Image, outline: Outline) -> "MaskedCrop":
        product = decode_outline_mask(outline.product_mask) | (not outline.product_mask)
        hands = cv2.dilate(decode_outline_mask(outline.hand_mask), np.ones((3, 3)))
        region = cv2.resize(255 * (product * (1 - hands)), CROP_SIZE) > 127
        return cls(crop(picture, outline.corners), region.astype(np.uint8))

    @property
    def masked(self) -> Image:
        return np.asarray(cv2.copyTo(self.image, self.region, np.full_like(self.image, GREY)))

    def turned(self) -> "MaskedCrop":
        return MaskedCrop(self.image[::-1, ::-1].copy(), self.region[::-1, ::-1].copy())

    def coverage(self, stride: int) -> Floats:
        """Gives the share of each cell of `stride` pixels that is product."""
        by = 1 / stride
        return cv2.resize(self.region.astype(np.float32), None, None, by, by, cv2.INTER_AREA)


@dataclass(frozen=True)
class Verdict:
    score: float  # from 0 to 1
    heat: Floats  # the same for each place, at half the picture's resolution

    def picture(self, masked_crop: MaskedCrop) -> Image:
        heat = cv2.resize(self.heat.astype(np.float32), masked_crop.image.shape[1::-1])
        colours = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_JET)
        return cv2.blendLinear(colours, masked_crop.image, 0.6 * heat, 1 - 0.6 * heat)


def coreset(codes: Floats, count: int) -> Floats:
    """Picks the codes that cover the rest best: each in turn the farthest from those chosen."""
    if len(codes) <= count:
        return codes
    rng = np.random.default_rng(0)
    codes = codes[rng.permutation(len(codes))[: 15 * count]]
    sketch = codes @ rng.normal(size=(codes.shape[1], SKETCH)).astype(np.float32)
    squares, chosen = (sketch**2).sum(axis=1), [0]
    distances = np.full(len(codes), np.inf, np.float32)
    while len(chosen) < count:
        last = chosen[-1]
        np.minimum(distances, squares - 2 * (sketch @ sketch[last]) + squares[last], out=distances)
        chosen.append(int(distances.argmax()))
    return codes[chosen]


def shallow_difference(one: Image, other: Image, motion: Sequence[float]) -> Floats:
    """Measures the cosine distance between colours, each pixel's strung together along the motion.

    Blur along that line then changes little, while a tear across it still shows.
    """
    first, second = (
        np.dstack([x - np.float32(GREY), np.full(x.shape[:2], 60, "f")]) for x in (one, other)
    )
    pairs = (first, second), (first, first), (second, second)
    sums = smear(np.dstack([(a * b).sum(axis=2) for a, b in pairs]), motion)
    return np.asarray(1 - sums[..., 0] / np.sqrt(sums[..., 1] * sums[..., 2]))


class DamageModel:
    def __init__(self, model: Model, card: DamageCard | None = None) -> None:
        """Reads the model's card. Training gives a `card` until the model's own is complete."""
        card = card or model.read_card(DamageCard)
        self._fusion, self.threshold = card.fusion, card.threshold
        self.model, self._encoder = model, model.beside(ENCODER)

    def _encode(self, image: Image) -> Floats:
        return np.asarray(self._encoder.run({"images": image[None]})[0])

    def codes(self, masked_crop: MaskedCrop) -> Floats:
        """Encodes each cell that shows product, as (cells, dimensions)."""
        grid = self._encode(masked_crop.masked)[0].transpose(1, 2, 0)
        return np.asarray(grid[masked_crop.coverage(STRIDE) > 0.25])

    def build_memory(self, normal: Sequence[MaskedCrop]) -> Floats:
        return coreset(np.concatenate([self.codes(one) for one in normal]), MOST_ITEMS)

    def build_memory_of_held(self, normal: Sequence[MaskedCrop]) -> Floats | None:
        """Builds a memory from crops, taken either way up. None if they show next to nothing."""
        crops = [way for one in normal if one.region.mean() > 0.1 for way in (one, one.turned())]
        return self.build_memory(crops) if crops else None

    def compute_maps(
        self, masked_crop: MaskedCrop, memory: Floats, guided: bool = True, deep: bool = True
    ) -> Floats:
        """Computes a map for each of `TERMS`. Unguided, the decoder ignores the confidence branch.

        The deep map costs a second run of the encoder; without `deep` it is left blank.
        """
        image = masked_crop.masked
        codes, size = self._encode(image), (image.shape[1] // 2, image.shape[0] // 2)
        inputs = {"codes": codes, "memory": memory[None], "guided": np.array([guided], np.float32)}
        rebuilt, distance, doubt = (output[0] for output in self.model.run(inputs))
        grown = MaskedCrop(cv2.resize(rebuilt, image.shape[1::-1]), masked_crop.region)
        again = self._encode(grown.masked) if deep else codes
        halved = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        shallow = shallow_difference(halved, rebuilt, np.divide(masked_crop.motion, 2).tolist())
        maps = shallow, np.abs(codes - again)[0].mean(axis=0) * 30, distance * 3, doubt / 4
        return np.array([cv2.GaussianBlur(cv2.resize(x, size), (0, 0), SMOOTHING) for x in maps])

    def judge(self, masked_crop: MaskedCrop, memory: Floats) -> Verdict:
        maps = self.compute_maps(masked_crop, memory, deep=self._fusion.deep > 0)
        return fuse_maps(maps, masked_crop, self._fusion)


def erode_region(masked_crop: MaskedCrop) -> Mask:
    """Halves the region and trims its edge, where a loose mask lets in the background."""
    return np.asarray(cv2.erode((masked_crop.coverage(2) > 0.5).astype(np.uint8), np.ones((5, 5))))


def fuse_maps(maps: Floats, masked_crop: MaskedCrop, fusion: Fusion) -> Verdict:
    weights = np.array([getattr(fusion, term) for term in TERMS])
    heat = expit(np.tensordot(weights, maps, 1) + fusion.bias) * erode_region(masked_crop)
    return Verdict(float(heat.max()), heat)
