"""Synthetic mammograms, each with one mass: smooth and oval if benign, lobed and spiculated if malignant."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammolab.imaging.box import Box

SHAPE = (384, 288)


@dataclass(frozen=True)
class Phantom:
    pixels: np.ndarray
    """float32 rows × columns in 0–1."""
    breast: np.ndarray
    box: Box


def draw_phantom(random: np.random.Generator, *, suspicion: float, side: str, view: str) -> Phantom:
    """`suspicion` runs from 0, a plainly benign mass, to 1, a plainly malignant one."""
    rows, columns = SHAPE
    y, x = np.mgrid[:rows, :columns].astype(np.float32)
    depth, height = columns * random.uniform(0.7, 0.9), rows * random.uniform(0.4, 0.47)
    inside = 1 - (x / depth) ** 2 - ((y - rows / 2) / height) ** 2
    breast = inside > 0
    tissue = 0.42 + 0.05 * _texture(random, 12) + 0.025 * _texture(random, 3) + 0.01 * _texture(random, 0.8)
    if view == "MLO":
        tissue += 0.2 * np.clip((1 - x / (0.3 * columns) - y / (0.55 * rows)) * 30, 0, 1)
    radius = random.uniform(11, 17)
    centre_x, centre_y = depth * random.uniform(0.3, 0.6), rows / 2 + height * random.uniform(-0.3, 0.4)
    tissue += random.uniform(0.16, 0.26) * _mass(random, x - centre_x, y - centre_y, radius, suspicion)
    pixels = (tissue * (0.25 + 0.75 * np.sqrt(np.clip(4 * inside, 0, 1))) * breast).clip(0, 1)
    reach = 1.3 * radius
    left = centre_x - reach if side == "L" else columns - centre_x - reach
    box = Box(round(left), round(centre_y - reach), round(2 * reach), round(2 * reach))
    facing = slice(None, None, 1 if side == "L" else -1)
    return Phantom(pixels[:, facing].astype(np.float32), breast[:, facing], box)


def _texture(random: np.random.Generator, grain: float) -> np.ndarray:
    noise = cv2.GaussianBlur(random.standard_normal(SHAPE, np.float32), (0, 0), grain)
    return noise / noise.std()


def _mass(random: np.random.Generator, x: np.ndarray, y: np.ndarray, radius: float, suspicion: float) -> np.ndarray:
    angle, distance = np.arctan2(y, x), np.hypot(x, y) / radius

    def wave(count: int) -> np.ndarray:
        return np.cos(count * angle + float(random.uniform(0, 2 * np.pi)))

    outline = 1 + 0.12 * wave(2) + suspicion * (0.12 * wave(3) + 0.1 * wave(5))
    body = np.clip(0.5 + (outline - distance) / (0.15 + 0.5 * suspicion), 0, 1)
    spicules = np.clip((wave(int(random.integers(9, 14))) + 0.5 * wave(7) - 0.5) * 2, 0, 1)
    return np.maximum(body, suspicion * spicules * np.clip(2.1 - distance, 0, 0.8))
