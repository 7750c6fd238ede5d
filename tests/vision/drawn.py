"""Marks whose shape is known without the code under test."""

import numpy as np
from PIL import Image, ImageDraw

# Strokes in a unit square. The F changes under every turn and mirror.
F = [[(0.7, 0), (0.1, 0), (0.1, 1)], [(0.1, 0.45), (0.5, 0.45)]]
FOUR = [[(0.2, 0), (0.1, 0.55), (0.8, 0.55)], [(0.65, 0), (0.6, 1)]]


def drawn(strokes=F, size=200, at=(240, 140), width=14, ink=30, paper=200, page=(640, 480)):
    image = Image.new("L", page, paper)
    for stroke in strokes:
        points = [(at[0] + x * size, at[1] + y * size) for x, y in stroke]
        ImageDraw.Draw(image).line(points, ink, width, "curve")
    return np.array(image)


def noisy(frame, sigma, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, frame.shape)
    return (frame + noise).round().clip(0, 255).astype(np.uint8)


def card(tone, turn=0.0, oval=False, half=(220, 180)):
    """Each pixel's share of the light, in a VGA frame with a card in its middle."""
    y, x = np.mgrid[-240:240, -320:320]
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    along, across = abs(x * cos + y * sin) / half[0], abs(y * cos - x * sin) / half[1]
    inside = (np.hypot(along, across) if oval else np.maximum(along, across)) < 1
    return np.where(inside, tone, 1) / max(tone, 1)


def is_like(digit, other):
    """Whether all the ink of each lies within a pixel of the other's."""

    def near(ink):
        return np.any([np.roll(ink, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1)], 0)

    a, b = digit > 0, other > 0
    return a.any() and b.any() and near(a)[b].all() and near(b)[a].all()
