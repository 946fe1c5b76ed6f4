"""The two fits of a scale, side by side."""

import pandas as pd

from jaxirt.fitting.parametric import ParametricFit
from jaxirt.fitting.surprisal import SurprisalFit


def item_table(graded: ParametricFit, curves: SurprisalFit) -> pd.DataFrame:
    # The groups share their items, so the first one's rows say it all.
    items = graded.item_table().head(len(graded.coding.items)).set_axis(graded.coding.index())
    items.insert(0, "options", [" < ".join(map(str, i.labels)) for i in graded.coding.items])
    return items.assign(
        scope_graded=graded.item_scopes(),
        scope_surprisal=curves.item_scopes(),
        edf_surprisal=curves.edf,
    )


def score_table(graded: ParametricFit, curves: SurprisalFit) -> pd.DataFrame:
    return pd.concat([graded.score(), curves.score().rename(columns={"se": "se_index"})], axis=1)
