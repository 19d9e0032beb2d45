"""Drawing in an environment's own units."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from rljax.reporting.palette import INK, WHITE

WIDTH, HEIGHT = 480, 360

_FINENESS = 2  # Pillow does not smooth edges, so it draws larger and then shrinks.


class Canvas:
    """A picture that shows at least a rectangle of the plane, undistorted and with y upwards."""

    def __init__(self, left: float, right: float, bottom: float, top: float) -> None:
        self._size = np.array([WIDTH, HEIGHT]) * _FINENESS
        self._scale = 0.94 * min(self._size / [right - left, top - bottom])
        self._centre = np.array([left + right, bottom + top]) / 2
        self._image = Image.new("RGB", self._size.tolist(), WHITE)
        self._draw = ImageDraw.Draw(self._image)

    def line(self, points: ArrayLike, width: float, colour: str) -> None:
        """A line through `[N, 2]` points, with round ends."""
        pixels = self._pixels(points)
        self._draw.line(pixels, colour, max(1, round(width * self._scale)), joint="curve")
        for end in np.asarray(points)[[0, -1]]:
            self.disc(end, width / 2, colour)

    def disc(self, centre: ArrayLike, radius: float, colour: str) -> None:
        """A filled circle."""
        self._draw.circle(self._pixels([centre])[0], radius * self._scale, colour)

    def shape(self, corners: ArrayLike, colour: str) -> None:
        """A filled polygon."""
        self._draw.polygon(self._pixels(corners), colour)

    def box(self, centre: ArrayLike, width: float, height: float, colour: str) -> None:
        """A filled, upright rectangle."""
        corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, height / 2]
        self.shape(corners + np.asarray(centre), colour)

    def text(self, centre: ArrayLike, words: str, height: float) -> None:
        """Centred text."""
        font = ImageFont.load_default(max(1, height * self._scale))
        self._draw.text(self._pixels([centre])[0], words, INK, font, anchor="mm")

    def finish(self) -> np.ndarray:
        """The picture, as `[HEIGHT, WIDTH, 3]` bytes."""
        return np.asarray(self._image.reduce(_FINENESS))

    def _pixels(self, points: Any) -> list[tuple[float, float]]:
        pixels = (np.asarray(points, float) - self._centre) * [1, -1] * self._scale + self._size / 2
        return [(x, y) for x, y in pixels.tolist()]
