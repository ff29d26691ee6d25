"""What a simulated cabinet sells, and what its shoppers and rooms are made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from numpy.random import Generator

from cabinet.shared.errors import InputError
from cabinet.shared.vision.arrays import Image
from cabinet.shared.vision.images import encode_jpeg, image_files, read_image
from cabinet.simulation import camera
from cabinet.simulation.backdrops import Backdrop, read_backdrops
from cabinet.simulation.meshes import Mesh, read_meshes
from cabinet.simulation.packs import FORMS, Pack
from cabinet.simulation.people import Hand, photographed_hand
from cabinet.simulation.sprites import Canvas, Sprite, centre, one_of, pose

MESH_PHOTOS = 12  # taken all round, since its sides have little in common


class Product(Protocol):
    def render(self, view: Generator) -> Sprite:
        """One view of it, upright."""


@dataclass(frozen=True)
class Photographed:
    """A real product: cut-outs to show, and other photos of it to enrol."""

    cutouts: Sequence[Sprite]
    photos: Sequence[bytes]

    def render(self, view: Generator) -> Sprite:
        return one_of(view, self.cutouts)


@dataclass(frozen=True)
class Props:
    goods: Mapping[str, Product]
    hands: Sequence[Hand] = field(default_factory=list)  # drawn ones stand in where there are none
    rooms: Sequence[Image] = field(default_factory=list)
    backdrops: Sequence[Backdrop] = field(default_factory=list)


def generated_range(count: int, seed: int) -> dict[str, Pack]:
    """Products of every form, by SKU."""
    rng, forms = np.random.default_rng([seed, 1]), list(FORMS)
    packs = (Pack(int(rng.integers(2**31)), forms[n % len(forms)]) for n in range(count))
    return {f"{pack.form.replace(' ', '-')}-{n + 1}": pack for n, pack in enumerate(packs)}


def product_photos(product: Product, count: int = 5) -> list[bytes]:
    """The product on a table, as an operator would photograph it."""
    if isinstance(product, Photographed):
        return list(product.photos)
    rng, photos = np.random.default_rng(product.seed if isinstance(product, Pack) else 0), []
    for number in range(MESH_PHOTOS if isinstance(product, Mesh) else count):
        canvas = Canvas(camera.backdrop(rng, 384, 384))
        turn = 360 * number / MESH_PHOTOS
        sprite = product.render(rng, turn) if isinstance(product, Mesh) else product.render(rng)
        where = pose(centre(sprite), (192, 192), rng.uniform(0.9, 1.15), rng.normal(0, 6))
        canvas.shadow(sprite, where, rng.normal(0, 10, 2), 0.3)
        canvas.paste(sprite, where)
        photos.append(encode_jpeg(canvas.image))
    return photos


def read_props(folder: Path) -> Props:
    """Reads goods/SKU/{photos,cutouts}, meshes/SKU, hands, rooms and visits. Any may be missing."""
    goods: dict[str, Product] = dict(read_meshes(folder / "meshes"))
    for product in sorted(folder.glob("goods/*/")):
        photos = [path.read_bytes() for path in image_files(product / "photos")]
        if not (cutouts := _sprites(product / "cutouts")) or not photos:
            raise InputError(f"{product} must hold pictures in both photos/ and cutouts/")
        goods[product.name] = Photographed(cutouts, photos)
    hands = [one for one in map(photographed_hand, _sprites(folder / "hands")) if one.is_whole]
    rooms = [read_image(path) for path in image_files(folder / "rooms")]
    backdrops = read_backdrops(folder)
    if not (goods or hands or rooms or backdrops):
        raise InputError(f"{folder} holds nothing in goods/, meshes/, hands/, rooms/ or visits/")
    return Props(goods, hands, rooms, backdrops)


def _sprites(folder: Path) -> list[Sprite]:
    sprites = []
    for path in image_files(folder):
        sprite = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        if sprite is None or sprite.shape[2:] != (4,) or not sprite[..., 3].any():
            raise InputError(f"{path} must be a PNG of one thing on a transparent ground")
        sprites.append(cv2.convertScaleAbs(sprite, alpha=255 / (256**sprite.itemsize - 1)))
    return sprites
