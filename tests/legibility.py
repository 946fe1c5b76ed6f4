"""Finding text that a figure clips or overprints."""

from itertools import combinations

from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D


def outline(text, renderer):
    """A pixel inside the text's edges. Slanted text fills little of its upright box."""
    box, angle = text.get_window_extent(renderer), text.get_rotation()
    centre = box.corners().mean(0)
    if angle % 90:
        text.set_rotation(0)
        box = text.get_window_extent(renderer)
        text.set_rotation(angle)
    shape = Affine2D().translate(-0.5, -0.5).scale(*box.size - 2)
    shape.rotate_deg(angle if angle % 90 else 0).translate(*centre)
    return Path.unit_rectangle().transformed(shape)


def drawn_texts(figure):
    """Each text that a drawing really shows, with its outline in pixels."""
    shown, draw = [], Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            shown.append((text.get_text(), outline(text, renderer)))

    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    Text.draw = record
    try:
        figure.draw_without_rendering()
    finally:
        Text.draw = draw
    return shown


def faults(figure):
    texts = drawn_texts(figure)
    clipped = [text for text, shape in texts if figure.bbox.count_contains(shape.vertices[:4]) < 4]
    pairs = combinations(texts, 2)
    return clipped + [(a, b) for (a, one), (b, two) in pairs if one.intersects_path(two)]
