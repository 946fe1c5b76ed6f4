"""Finding text that a figure clips or overprints."""

from itertools import combinations

from matplotlib.text import Text


def drawn_texts(figure):
    """Each text that a drawing really shows, with its box in pixels."""
    shown, draw = [], Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            shown.append((text.get_text(), text.get_window_extent(renderer)))

    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    Text.draw = record
    try:
        figure.draw_without_rendering()
    finally:
        Text.draw = draw
    return shown


def faults(figure):
    texts, page = drawn_texts(figure), figure.bbox.padded(1)
    clipped = [text for text, box in texts if page.count_contains(box.corners()) < 4]
    boxes = [(text, box.padded(-1)) for text, box in texts]
    return clipped + [(a, b) for (a, one), (b, two) in combinations(boxes, 2) if one.overlaps(two)]
