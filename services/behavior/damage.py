"""Finds where a product differs from a memory of how it normally looks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import BaseModel
from scipy.special import expit, logit

from cabinet.shared.domain.findings import Outline
from cabinet.shared.vision.arrays import Floats, Image, Mask
from cabinet.shared.vision.crops import CROP_SIZE, crop, decode_outline_mask
from cabinet.shared.vision.images import GREY, smear
from cabinet.shared.vision.patches import SHIPPED_FEATURES, patch_features
from cabinet.shared.vision.runtime import Model
from cabinet.shared.vision.subsampling import spread

SHIPPED_MODEL = Path(__file__).parent / "damage_model"
TERMS = ("shallow", "deep", "memory", "doubt")
STRIDE, DIMENSIONS = 16, 384  # pixels a code, and numbers in one
MOST_ITEMS = 4096  # codes in one memory
SKETCH = 24  # dimensions in which items are chosen
SMOOTHING = 2.0  # of the maps, which are at half the picture's resolution
CELL_SMOOTHING = 0.8  # of the distances to the memory, since a glint moves one code alone
HELD_SIZE, SQUARE = (192, 288), (448, 448)  # of a product's crop, and of a fixed rig's picture
UNSEEN = -20  # the log-odds of damage where no product shows
MOST_LEFT_OUT = 8  # normal pictures that are judged in turn, to set a threshold


class Fusion(BaseModel):
    """The logistic model that joins the maps: a bias, and a weight for each of `TERMS`."""

    bias: float
    shallow: float = 0
    deep: float = 0
    memory: float = 0
    doubt: float = 0


class DamageCard(BaseModel):
    fusion: Fusion
    # These are log-odds of a picture's peak.
    usual: float  # of an intact product; it counts as one more of a SKU's own photos
    margin: float  # of the threshold over their mean

    def threshold(self, peaks: Sequence[float]) -> float:
        """Gives the score above which a product is damaged, from the peaks of intact ones.

        It follows their mean, since a glint that only some photos have will come again.
        """
        return round(float(expit(np.mean([*peaks, self.usual]) + self.margin)), 6)


class Memory(NamedTuple):
    """How one SKU normally looks."""

    codes: Floats
    threshold: float


@dataclass(frozen=True)
class MaskedCrop:
    """A picture with sides that 32 divides, and the pixels of it that are the product."""

    image: Image
    region: Mask
    motion: tuple[float, float] = (0, 0)  # of the hand while the shutter was open, in its pixels

    @classmethod
    def whole(cls, image: Image) -> MaskedCrop:
        square = cv2.resize(image, SQUARE, interpolation=cv2.INTER_AREA)
        return cls(square, np.ones(SQUARE, np.uint8))

    @classmethod
    def outlined(cls, picture: Image, outline: Outline) -> MaskedCrop:
        product = decode_outline_mask(outline.product_mask) | (not outline.product_mask)
        hands = cv2.dilate(decode_outline_mask(outline.hand_mask), np.ones((3, 3)))
        region = cv2.resize(255 * (product * (1 - hands)), HELD_SIZE) > 127
        return cls(crop(picture, outline.corners, HELD_SIZE), region.astype(np.uint8))

    @property
    def masked(self) -> Image:
        return np.asarray(cv2.copyTo(self.image, self.region, np.full_like(self.image, GREY)))

    def turned(self) -> MaskedCrop:
        return MaskedCrop(self.image[::-1, ::-1].copy(), self.region[::-1, ::-1].copy())

    def coverage(self, stride: int) -> Floats:
        """Gives the share of each cell of `stride` pixels that is product."""
        by = 1 / stride
        return cv2.resize(self.region.astype(np.float32), None, None, by, by, cv2.INTER_AREA)


@dataclass(frozen=True)
class Verdict:
    image: Image
    logits: Floats  # the log-odds of damage at each place, at half the image's resolution
    threshold: float

    @property
    def peak(self) -> float:
        return float(self.logits.max())

    @property
    def score(self) -> float:
        return float(expit(self.peak))

    @property
    def damaged(self) -> bool:
        return self.score > self.threshold

    def picture(self) -> Image:
        """Colours the image, half-way where the heat is at the threshold."""
        heat = expit(self.logits - logit(self.threshold)).astype(np.float32)
        heat = cv2.resize(heat, self.image.shape[1::-1])
        colours = cv2.applyColorMap((heat * 255).astype(np.uint8), cv2.COLORMAP_JET)
        blended = cv2.blendLinear(colours, self.image, 0.6 * heat, 1 - 0.6 * heat)
        return cv2.resize(blended, CROP_SIZE, interpolation=cv2.INTER_AREA)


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


def encode(backbone: Model, images: Image) -> Floats:
    """Gives (batch, DIMENSIONS, rows, columns) unit codes: the backbone's blocks, added up."""
    features = patch_features(backbone, images)
    codes = features.reshape(*features.shape[:3], -1, DIMENSIONS).sum(axis=3)
    return np.asarray(codes / np.linalg.norm(codes, axis=3, keepdims=True)).transpose(0, 3, 1, 2)


def _shown(codes: Floats, masked_crop: MaskedCrop) -> Floats:
    """Lists the codes of the cells that show product."""
    return np.asarray(codes[0].transpose(1, 2, 0)[masked_crop.coverage(STRIDE) > 0.25])


class DamageModel:
    def __init__(
        self, model: Model, card: DamageCard | None = None, backbone: Model | None = None
    ) -> None:
        """Reads the model's card. Training gives a `card` until the model's own is complete."""
        self.model, self.card = model, card or model.read_card(DamageCard)
        self._backbone = backbone or model.beside(SHIPPED_FEATURES)

    def _encode(self, masked_crop: MaskedCrop) -> Floats:
        return encode(self._backbone, masked_crop.masked[None])

    def remember(self, normal: Sequence[MaskedCrop], either_way_up: bool = False) -> Memory:
        """Builds a memory, and sets its threshold by judging pictures against all the others."""
        codes = list(map(self._encode, normal))
        own = list(map(_shown, codes, normal, strict=True))
        if either_way_up:
            turned = (one.turned() for one in normal)
            own = [np.r_[x, _shown(self._encode(y), y)] for x, y in zip(own, turned, strict=True)]
        peaks = self._left_out(normal, codes, own, [])
        return Memory(coreset(np.concatenate(own), MOST_ITEMS), self.card.threshold(peaks))

    def remember_held(self, normal: Sequence[MaskedCrop]) -> Memory | None:
        """Builds a memory from crops, taken either way up. None if they show next to nothing."""
        crops = [one for one in normal if one.region.mean() > 0.1]
        return self.remember(crops, either_way_up=True) if crops else None

    def with_way_out(self, memory: Memory, views: Sequence[MaskedCrop]) -> Memory:
        """Adds how a product looked as it left. A camera that flatters nothing raises the bar."""
        codes = list(map(self._encode, views))
        own = list(map(_shown, codes, views, strict=True))
        peaks = self._left_out(views, codes, own, [memory.codes])
        threshold = max(memory.threshold, self.card.threshold(peaks))
        return Memory(np.concatenate([memory.codes, *own]), threshold)

    def _left_out(
        self,
        normal: Sequence[MaskedCrop],
        codes: Sequence[Floats],
        own: Sequence[Floats],
        known: Sequence[Floats],
    ) -> list[float]:
        chosen, peaks = spread(range(len(normal)), MOST_LEFT_OUT) if normal else [], []
        for n in chosen:
            if rest := [*known, *(own[other] for other in chosen if other != n)]:
                peaks.append(float(self._logits(normal[n], np.concatenate(rest), codes[n]).max()))
        return peaks

    def compute_maps(
        self,
        masked_crop: MaskedCrop,
        memory: Floats,
        guided: bool = True,
        deep: bool = True,
        codes: Floats | None = None,
    ) -> Floats:
        """Computes a map for each of `TERMS`. Unguided, the decoder ignores the confidence branch.

        The deep map costs a second run of the backbone; without `deep` it is left blank.
        """
        image, codes = masked_crop.masked, self._encode(masked_crop) if codes is None else codes
        size = image.shape[1] // 2, image.shape[0] // 2
        inputs = {
            "codes": np.ascontiguousarray(codes),
            "memory": memory[None].astype(np.float32),
            "coverage": masked_crop.coverage(STRIDE)[None],
            "guided": np.array([guided], np.float32),
        }
        rebuilt, distance, doubt = (output[0] for output in self.model.run(inputs))
        grown = MaskedCrop(cv2.resize(rebuilt, image.shape[1::-1]), masked_crop.region)
        again = self._encode(grown) if deep else codes
        halved = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        shallow = shallow_difference(halved, rebuilt, np.divide(masked_crop.motion, 2).tolist())
        distance = cv2.GaussianBlur(distance, (0, 0), CELL_SMOOTHING)
        maps = shallow, np.abs(codes - again)[0].mean(axis=0) * 30, distance, doubt / 4
        return np.array([cv2.GaussianBlur(cv2.resize(x, size), (0, 0), SMOOTHING) for x in maps])

    def judge(self, masked_crop: MaskedCrop, memory: Memory) -> Verdict:
        return Verdict(masked_crop.image, self._logits(masked_crop, memory.codes), memory.threshold)

    def _logits(
        self, masked_crop: MaskedCrop, memory: Floats, codes: Floats | None = None
    ) -> Floats:
        fusion = self.card.fusion
        maps = self.compute_maps(masked_crop, memory, deep=fusion.deep > 0, codes=codes)
        return fuse_maps(maps, masked_crop, fusion)


def erode_region(masked_crop: MaskedCrop) -> Mask:
    """Halves the region and trims its edge, where a loose mask lets in the background."""
    return np.asarray(cv2.erode((masked_crop.coverage(2) > 0.5).astype(np.uint8), np.ones((7, 7))))


def fuse_maps(maps: Floats, masked_crop: MaskedCrop, fusion: Fusion) -> Floats:
    """Gives the log-odds of damage at each place."""
    weights = np.array([getattr(fusion, term) for term in TERMS])
    logits = np.tensordot(weights, maps, 1) + fusion.bias
    return np.asarray(np.where(erode_region(masked_crop), logits, UNSEEN))
