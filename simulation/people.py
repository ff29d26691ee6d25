"""Hands, sleeves and the rest of a shopper: drawn, or built around a cut-out of a real hand."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from cabinet.shared.vision.arrays import Floats, Mask
from cabinet.simulation.artwork import artwork, colour
from cabinet.simulation.sprites import SOLID_ALPHA, Canvas, Pose, Sprite, noise, pose, to_sprite

LIGHT_SKIN, DARK_SKIN = np.array([175, 195, 238]), np.array([38, 52, 84])  # BGR
HAND_FILL = 0.45  # a hand covers about this much of the square of its length


@dataclass(frozen=True)
class Hand:
    sprite: Sprite
    wrist: Floats  # where the arm joins, in the sprite's pixels
    grip: Floats  # where a held thing would be
    wrist_width: float
    held: Sprite | None = None  # what it held in the photo, on the same grid of pixels
    gloved: bool = False

    @property
    def heading(self) -> float:
        """Degrees clockwise from straight up to where the fingers point."""
        dx, dy = self.grip - self.wrist
        return float(np.degrees(np.arctan2(dx, -dy)))

    @property
    def _reach(self) -> float:
        return float(np.linalg.norm(self.grip - self.wrist)) * 1.3

    @cached_property
    def length(self) -> float:
        area = np.count_nonzero(self.sprite[..., 3] > SOLID_ALPHA)
        return max(self._reach, float(np.sqrt(area / HAND_FILL)))

    @property
    def is_whole(self) -> bool:
        """False for a piece of a hand that the photo's edge cut lengthwise."""
        return self.length < 1.25 * self._reach

    def posed(self, at: ArrayLike, length: float, heading: float, mirrored: bool = False) -> Pose:
        upright = pose(self.grip, (0, 0), length / self.length, -self.heading)
        return np.asarray(pose((0, 0), at, 1, heading, -1 if mirrored else 1) @ upright)


def photographed_hand(sprite: Sprite, held: Sprite | None = None) -> Hand:
    """The wrist is taken to be where the cut-out lies flat along its box: there the arm was cut."""
    points = np.argwhere(sprite[..., 3] > SOLID_ALPHA)[:, ::-1]
    edges = [
        points[np.abs(points[:, axis] - extreme(points[:, axis])) <= 2]
        for axis in (0, 1)
        for extreme in (np.min, np.max)
    ]
    cut = max(edges, key=len)
    wrist, middle = cut.mean(axis=0), points.mean(axis=0)
    reach = np.linalg.norm(points - wrist, axis=1)
    tips = points[reach > np.quantile(reach, 0.8)].mean(axis=0)
    width = np.clip(len(cut) / 3, 0.35 * np.sqrt(len(points)), 0.75 * np.sqrt(len(points)))
    return Hand(sprite, wrist, 0.75 * tips + 0.25 * middle, float(width), held)


def skin(rng: Generator) -> Floats:
    darkness = rng.random()
    return np.asarray(
        (LIGHT_SKIN + (DARK_SKIN - LIGHT_SKIN) * darkness) * rng.uniform(0.9, 1.08, 3)
    )


def retoned(hand: Hand, rng: Generator, gloved: bool = False) -> Hand:
    """The same hand with another skin tone, or now and then in a glove."""
    gloved = gloved or rng.random() < 0.18
    gain = np.r_[(glove(rng) if gloved else skin(rng)) / np.maximum(_tone(hand.sprite), 20), 1]
    return replace(hand, sprite=cv2.transform(hand.sprite, np.diag(gain)), gloved=gloved)


def glove(rng: Generator) -> Floats:
    return np.asarray(colour(rng, 0.8) * rng.choice([0.2, 0.3, 0.6, 1]))


def _tone(sprite: Sprite) -> Floats:
    return np.array(cv2.mean(sprite, sprite[..., 3])[:3])


def _rounded(rng: Generator, shape: Mask, tone: Floats, depth: float) -> Sprite:
    """Shades a flat shape as a soft body, `depth` pixels from its edge to its full height."""
    inside = cv2.distanceTransform(shape, cv2.DIST_L2, 3)
    height = cv2.GaussianBlur(np.sqrt((inside / depth).clip(0, 1)), (0, 0), 1.5)
    down, right = np.gradient(height)
    light = rng.normal(0, 0.2 * depth, 2)
    shade = 0.62 + 0.38 * height + (light[0] * right + light[1] * down).clip(-0.25, 0.2)
    shade += 0.07 * noise(rng, shape.shape, 6, 6) + 0.03 * noise(rng, shape.shape, 40, 30)
    return to_sprite(shade[..., None] * tone, (inside / 1.5).clip(0, 1))


def drawn_hand(rng: Generator) -> Hand:
    """A hand with its fingers up, anywhere from spread to curled round something."""
    tone, curl = skin(rng), rng.uniform(0, 1)
    canvas = Canvas(np.zeros((200, 170, 3), np.uint8))
    palm = np.zeros((200, 170), np.uint8)
    cv2.ellipse(palm, (88, 126), (int(rng.uniform(30, 38)), 44), 0, 0, 360, 1, -1)
    cv2.rectangle(palm, (64, 140), (112, 199), 1, -1)
    roots = [(114, 104), (98, 94), (82, 90), (66, 94), (64, 146)]
    lengths = [22, 28, 31, 29, 27]
    parts = [palm]
    for finger, (root, length) in enumerate(zip(roots, lengths, strict=True)):
        is_thumb = finger == 4
        angle = -0.85 if is_thumb else (1.5 - finger) * 0.2 * (1 - curl) + 0.25 * curl
        joint, part = np.array(root, float), np.zeros_like(palm)
        for bone in range(3):
            angle += rng.normal(0, 0.08) + curl * (0.4 if is_thumb else -0.5) * (bone > 0)
            step = length * (1 - 0.17 * bone) * (1 - 0.2 * curl)
            end = joint + step * np.array([np.sin(angle), -np.cos(angle)])
            thickness = (24 if is_thumb else 17) - bone * (3 if is_thumb else 1)
            cv2.line(part, joint.astype(int).tolist(), end.astype(int).tolist(), 1, thickness)
            joint = end
        parts.append(part)
    whole = _rounded(rng, np.maximum.reduce(parts), tone, 14)
    canvas.image[:] = whole[..., :3]
    for part in parts[1:]:
        finger_alone = _rounded(rng, part, tone, 7)
        finger_alone[..., 3] = finger_alone[..., 3] * (1 - cv2.blur(palm * 1.0, (15, 15)))
        canvas.paste(finger_alone, np.eye(3), opacity=0.8)
    sprite = np.dstack([canvas.image, whole[..., 3]])
    return Hand(sprite, np.array([88.0, 196]), np.array([66.0, 68]), 50)


def cloth(rng: Generator, shape: Mask, dark: bool = False) -> Sprite:
    height, width = shape.shape
    tone = colour(rng) * (0.15 if dark else rng.uniform(0.12, 1))
    sprite = _rounded(rng, shape, tone, width / 5).astype(np.float32)
    shade = 1 + rng.uniform(0.1, 0.4) * (np.abs(noise(rng, (height, width), 12, 3)) - 0.4)
    if rng.random() < 0.3:  # stripes or checks
        pitch, strength = rng.uniform(0.2, 0.9), rng.uniform(0.1, 0.5)
        shade += strength * np.sign(np.sin(np.arange(height) * pitch))[:, None]
        shade += strength * rng.integers(2) * np.sign(np.sin(np.arange(width) * pitch))
    return to_sprite(sprite[..., :3] * shade[..., None], sprite[..., 3] / 255)


def arm(rng: Generator, hand: Hand, dark: bool = False) -> tuple[Sprite, Pose]:
    """A forearm, mostly in a sleeve, and its pose in the hand's own pixels."""
    shape = np.zeros((240, 64), np.uint8)
    cv2.fillConvexPoly(shape, np.array([[16, 1], [48, 1], [62, 238], [1, 238]]), 1)
    bare = rng.random() < 0.35 and not dark
    tone = skin(rng) if hand.gloved else _tone(hand.sprite) * 1.1
    sprite = _rounded(rng, shape, tone, 12) if bare else cloth(rng, shape, dark)
    scale = hand.wrist_width / 32 * (1.05 if bare else rng.uniform(1.1, 1.5))
    return sprite, pose((32, 7), hand.wrist, scale, hand.heading + rng.normal(0, 8))


def shopper(rng: Generator, dark: bool = False) -> Sprite:
    """Head and shoulders, as a camera above the door sees them."""
    trunk, head = np.zeros((2, 200, 200), np.uint8)
    cv2.ellipse(trunk, (100, 150), (int(rng.uniform(70, 98)), 70), 0, 0, 360, 1, -1)
    cv2.ellipse(head, (100, 62), (int(rng.uniform(30, 38)), 46), 0, 0, 360, 1, -1)
    tone = skin(rng)
    face = _rounded(rng, head, tone, 20)
    marks = (*(tone * 0.35).tolist(), 255)
    for x, y, width, height in ((86, 64, 7, 3), (114, 64, 7, 3), (100, 80, 5, 2), (100, 92, 11, 2)):
        cv2.ellipse(face, (x, y), (width, height), 0, 0, 360, marks, -1, cv2.LINE_AA)
    hair = rng.uniform(10, 110) * np.array([0.6, 0.8, 1])
    hairline = int(rng.uniform(35, 75))
    strands = 1 + 0.4 * noise(rng, (hairline, 200), 3, 70)
    face[:hairline, :, :3] = (hair * strands[..., None]).clip(0, 255)
    return np.where(head[..., None] > 0, cv2.blur(face, (2, 2)), cloth(rng, trunk, dark))


def phone(rng: Generator) -> Sprite:
    sprite = np.full((200, 98, 4), (*colour(rng, 0.3) * rng.uniform(0.1, 0.6), 255), np.uint8)
    if rng.random() < 0.5:  # the screen is on
        sprite[8:-8, 4:-4, :3] = cv2.addWeighted(
            artwork(rng, 184, 90), 0.4, sprite[8:-8, 4:-4, :3], 0, 140
        )
    return sprite


def bundle(rng: Generator) -> Sprite:
    """Something wrapped in a scarf or a sleeve's end."""
    shape = np.zeros((200, 130), np.uint8)
    cv2.ellipse(shape, (65, 100), (int(rng.uniform(40, 55)), 90), 0, 0, 360, 1, -1)
    ragged = cv2.blur(shape.astype(np.float32), (31, 31)) + 0.25 * noise(rng, shape.shape, 5, 4)
    return cloth(rng, (ragged > 0.5).astype(np.uint8))
