"""Loading a saved result of any kind."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from jaxirt.data.archive import intact, read_archive
from jaxirt.data.codes import listing
from jaxirt.fitting import records
from jaxirt.fitting.families import NAMED, Family, name_of
from jaxirt.fitting.jpd import JPDFit
from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.studies import ManyFits, Study
from jaxirt.fitting.surprisal import SurprisalFit

READERS: dict[str, Callable[[dict, dict], Any]] = {
    "parametric": lambda *file: ParametricFit(**records.parametric_fields(*file)),
    "surprisal": lambda *file: SurprisalFit(**records.surprisal_fields(*file)),
    "jpd": JPDFit.from_archive,
    "many": ManyFits.from_archive,
    "study": Study.from_archive,
}


def load(path: str | os.PathLike, *, families: Sequence[Family] = ()) -> Any:
    """The result that `save` wrote. A model scores exactly as the original did.

    The file holds no code, so item `families` of your own must be given again.
    """
    kind, meta, arrays = read_archive(path)
    if not isinstance(kind, str) or kind not in READERS:
        raise ValueError(f"{path} holds a result of the unknown kind {kind!r}. Upgrade jaxirt.")
    if kind == "parametric":
        known = {name_of(family): family for family in (*NAMED, *families)}
        with intact(path):
            absent = sorted(set(meta["families"]) - set(known))
        if absent:
            raise ValueError(
                f"{path} has items of a family of your own, {listing(absent)}. Pass its class: "
                f"load(path, families=[{', '.join(map(str, absent))}])."
            )
        meta["families"] = [known[name] for name in meta["families"]]
    with intact(path):
        return READERS[kind](meta, arrays)
