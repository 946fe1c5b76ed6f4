"""Loading a saved result of any kind."""

import importlib
import os
from collections.abc import Sequence
from typing import Any

from jaxirt.data.archive import intact, read_archive
from jaxirt.data.codes import listing
from jaxirt.fitting.families import NAMED, Family

KINDS = {
    "parametric": ("parametric", "ParametricFit"),
    "surprisal": ("surprisal", "SurprisalFit"),
    "jpd": ("jpd", "JPDFit"),
    "many": ("studies", "ManyFits"),
    "study": ("studies", "Study"),
}


def load(path: str | os.PathLike, *, families: Sequence[Family] = ()) -> Any:
    """The result that `save` wrote. A model scores exactly as the original did.

    The file holds no code, so item `families` of your own must be given again.
    """
    kind, meta, arrays = read_archive(path)
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"{path} holds a result of the unknown kind {kind!r}. Upgrade jaxirt.")
    module, name = KINDS[kind]
    result = getattr(importlib.import_module(f"jaxirt.fitting.{module}"), name)
    if kind == "parametric":
        known = {name: name for name in NAMED} | {family.__name__: family for family in families}
        with intact(path):
            absent = sorted(set(meta["families"]) - set(known))
        if absent:
            raise ValueError(
                f"{path} has items of a family of your own, {listing(absent)}. Pass its class: "
                f"load(path, families=[{', '.join(map(str, absent))}])."
            )
        meta["families"] = [known[name] for name in meta["families"]]
    with intact(path):
        return result.from_archive(meta, arrays)
