"""Turning figures and tables into a page."""

import io
import itertools
import math
import re
import warnings
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_numbers = itertools.count()


class Finding(NamedTuple):
    """One check's outcome in plain words. `level` is "problem", "note", "fine" or "unchecked"."""

    level: str
    title: str
    text: str = ""
    section: str = ""
    # The word that marks the items concerned, wherever they are listed.
    tag: str = ""
    items: tuple = ()


def panel(width: float = 4.9, height: float = 3.1) -> Axes:
    return Figure((width, height), layout="constrained").add_subplot()


def tile() -> Axes:
    """A small panel with fixed margins, which takes half the time to draw."""
    return Figure((3.3, 2.2)).add_axes((0.155, 0.19, 0.805, 0.79))


def svg(figure: Any) -> Markup:
    """The figure as an element whose text stays text, and which scales with its container."""
    text, width = io.StringIO(), figure.get_figwidth()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": str(next(_numbers))}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        # The browser draws the letters, so matplotlib's font need not have them.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(text, format="svg", dpi=170, transparent=True)
    body = text.getvalue().split("</metadata>", 1)[1]
    body = re.sub(r'<g id="[\w.]+_\d+"', "<g", re.sub(r">\s+<(?!/text)", "><", body))
    body = re.sub(r"font-family: 'DejaVu Sans'[^;\"<]*; ", "", body)
    box = f"0 0 {72 * width:g} {72 * figure.get_figheight():g}"
    return Markup(f'<svg viewBox="{box}" style="--inches: {width:g}">{body}')


def bare(axes: Axes) -> Markup:
    """A tile without its heading, which its card has, and can wrap."""
    axes.set_title("", loc="left", y=1)
    axes.texts[-1].remove()
    return svg(axes.figure)


def write_page(
    path: str | PathLike,
    template: str,
    findings: list[Finding],
    source: str,
    content: Callable[[], dict],
) -> None:
    """`content` draws in matplotlib's default style, whatever the caller's is."""
    levels = ["problem", "note", "unchecked", "fine"]
    findings = sorted(findings, key=lambda finding: levels.index(finding.level))
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("jaxirt.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"number": number, "p": p_value}
    with matplotlib.style.context("default"):
        page = pages.get_template(template).render(content(), findings=findings, source=source)
    Path(path).write_text(page, encoding="utf-8")


def number(value: Any, form: str = "z,.2f") -> str:
    known = value is not None and math.isfinite(value)
    return format(value, form).replace("-", "\N{MINUS SIGN}") if known else "\N{EN DASH}"


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, ".3f")


def count(n: float, one: str, many: str) -> str:
    return f"{n:,.0f} {one if n == 1 else many}"


def prose(parts: Any, most: int = 8) -> str:
    """A list as a sentence has it."""
    parts = list(map(str, parts))
    if len(parts) > most:
        parts[most - 1 :] = [f"{len(parts) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
