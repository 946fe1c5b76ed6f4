"""What the checks of a scale show, in plain words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxirt.report.evidence import Evidence
from jaxirt.report.page import Finding, count, number, prose

# Rules of thumb, which the report states.
LIMITS = {
    "slope": 0.5,
    "q3": 0.2,
    "item_rmsea": 0.03,
    "rmsea": 0.08,
    "srmsr": 0.08,
    "reliability": 0.7,
    "option": 10,
    "missing": 0.2,
    "end": 0.15,
    "zh": -3,
}
REFUSED = {
    "dimensions": "Dimensions",
    "pairs": "Local dependence",
    "overall": "Overall fit",
    "item_fit": "Item fit",
    "person_fit": "Person fit",
    "dif": "Differences between groups",
}


def findings(evidence: Evidence) -> list[Finding]:
    checks = _convergence, _slopes, _dimensions, _dependence, _groups, _fit, _minima, _coverage
    found = [finding for check in checks for finding in check(evidence)]
    refused = {REFUSED[key]: why for key, why in evidence.refusals.items() if key in REFUSED}
    return found + [Finding("unchecked", name, why) for name, why in refused.items()]


def verdict(evidence: Evidence) -> str:
    """Which model predicts new people better."""
    table = evidence.held_out
    if table is None or not table["converged"].all():
        why = evidence.refusals.get("held_out", "Not every refit converged.")
        return f"The models could not be compared on held-out people. {why}"
    rival = f"the {table.index[0]} model"
    gain, error = table["loglik"].diff().iloc[1], table["se_difference"].max()
    size = f"{abs(gain):.3f} nats a person (standard error {error:.3f})"
    if abs(gain) < 0.0005:
        return (
            f"The curves predict held-out people just as {rival} does. The simpler model will do."
        )
    if abs(gain) < max(2 * error, 0.005):
        return (
            f"The surprisal curves and {rival} predict held-out people about equally well: they "
            f"differ by {size}. The simpler model will do."
        )
    if gain > 0:
        return (
            f"The surprisal curves predict held-out people better than {rival}, by {size}. Some "
            "options do not follow the parametric shape."
        )
    return f"{rival.capitalize()} predicts held-out people better than the curves, by {size}."


def _convergence(e: Evidence) -> Iterator[Finding]:
    for name, fit in {"graded model": e.graded, "surprisal fit": e.curves}.items():
        if not fit.converged:
            text = f"The cause: {fit.trouble}. Do not rely on its estimates or scores."
            yield Finding("problem", f"The {name} did not converge", text, "models")


def _slopes(e: Evidence) -> Iterator[Finding]:
    # In the whole sample's units, so that it makes no difference which group comes first.
    slope, error = e.sd * e.items["slope"], (e.sd * e.items["se_slope"]).fillna(LIMITS["slope"] / 2)
    backwards = slope[slope < -2 * error]
    weak = slope[(slope.abs() < LIMITS["slope"]) | ((slope < 0) & (slope >= -2 * error))]
    if len(backwards):
        title = count(len(backwards), "item runs", "items run") + " in reverse"
        text = (
            f"{_with_values(backwards, 'slope')}: higher answers go with lower scores. If the "
            "wording is reversed, declare it with --reverse; for a test question, check the key. "
            "The models allow for it, but a sum score does not."
        )
        yield Finding("problem", title, text, "items", "reversed", tuple(backwards.index))
    if len(weak):
        title = count(len(weak), "item is", "items are") + " weak"
        text = (
            f"{_with_values(weak, 'slope')}: the answers say little about what the other items "
            "measure. Consider rewording or dropping."
        )
        yield Finding("problem", title, text, "items", "weak", tuple(weak.index))
    if backwards.empty and weak.empty:
        yield Finding("fine", "No weak or reversed items", f"The least slope is {slope.min():.2f}.")


def _dependence(e: Evidence) -> Iterator[Finding]:
    if e.pairs is None:
        return
    q3 = e.pairs["q3_centred"]
    # On a short scale Q3 favours the weaker items even under the model, so the pair's own table
    # must show more association than expected too.
    excess = e.pairs["mutual_entropy"] - e.pairs["expected_mutual_entropy"]
    clear = (e.pairs["n"] * excess > 3) & (q3 * np.sqrt(e.pairs["n"]) > 3.5)
    high = q3[(q3 > LIMITS["q3"]) & clear].sort_values(ascending=False)
    if high.empty:
        text = f"The largest residual correlation is {number(q3.max())}."
        yield Finding("fine", "No clear local dependence", text)
        return
    title = "Local dependence in " + count(len(high), "pair", "pairs") + " of items"
    pairs = prose((f"{a} with {b} (Q3 {x:.2f})" for (a, b), x in high.items()), 6)
    text = (
        f"{pairs}: the answers share more than the trait explains, which makes scores look more "
        "precise than they are. Near-duplicates do that, and so does a further dimension."
    )
    names = [name for pair in high.index for name in pair]
    steepest = e.items["slope"].abs().nlargest(2).index
    if len(e.items) < 10 and not steepest.isin(names).any():
        text += (
            f" Look at {prose(steepest)} too: on a short scale, two very similar items take "
            "over the trait, and that leaves the others dependent."
        )
    yield Finding("problem", title, text, "structure", "dependent", tuple(names))


def _dimensions(e: Evidence) -> Iterator[Finding]:
    if e.dimensions is None:
        return
    n, (first, second) = e.dimensions["retain"].sum(), e.dimensions["eigenvalue"].iloc[:2]
    sizes = f"The first two eigenvalues are {first:.2f} and {second:.2f}."
    if n == 0:
        text = f"{sizes} Shuffled answers give as much, so a score has little meaning."
        yield Finding("problem", "The items share no clear dimension", text, "structure")
    elif e.correlations is None:
        yield Finding("fine", "One dimension", sizes)
    else:
        vectors = np.linalg.eigh(e.correlations)[1]
        side = vectors[:, -2] * np.sign(vectors[:, -1])
        ranked, clear = e.items.index[np.argsort(-side)], 0.8 / len(side) ** 0.5
        ends = ranked[: max(1, sum(side > clear))], ranked[::-1][: max(1, sum(side < -clear))]
        title = "There is a second dimension" if n == 2 else f"There are about {n} dimensions"
        text = (
            f"{sizes} The second is more than chance gives, and sets {prose(ends[0], 6)} apart "
            f"from {prose(ends[1], 6)}. One score may hide that: consider subscales."
        )
        yield Finding("problem" if first < 4 * second else "note", title, text, "structure")


def _groups(e: Evidence) -> Iterator[Finding]:
    if e.dif is None:
        return
    flagged = e.dif["standardised"][e.dif["flagged"].astype(bool)]
    if len(untested := e.dif.index[e.dif["p"].isna()]):
        text = (
            f"{prose(untested, 6)} could not be tested: a group gave no answer, each gave only "
            "one, or a fit did not converge. The last two can be signs of a large difference."
        )
        yield Finding("unchecked", REFUSED["dif"], text)
    elif flagged.empty:
        tested = count(e.dif["p"].notna().sum(), "item was", "items were")
        yield Finding("fine", "No differential item functioning", f"{tested} tested.")
    if flagged.empty:
        return
    title = count(len(flagged), "item works", "items work") + " differently between groups"
    text = (
        f"{_with_values(flagged, 'effect')}: people with the same trait answer differently by "
        "group. Effects are in standard deviations of the expected item score."
    )
    yield Finding("problem", title, text, "items", "DIF", tuple(flagged.index))


def _fit(e: Evidence) -> Iterator[Finding]:
    if e.overall is not None and np.isnan(e.overall["rmsea"]):
        yield Finding("unchecked", "Overall fit", "The scale has too few items to test it.")
    elif e.overall is not None:
        rmsea, srmsr = e.overall[["rmsea", "srmsr"]]
        text = f"RMSEA is {rmsea:.3f} and SRMSR {srmsr:.3f}."
        if e.overall["rmsea_lower"] > LIMITS["rmsea"] or (
            srmsr > LIMITS["srmsr"] and e.overall["p"] < 0.05
        ):
            text += " One trait leaves much of the items' association unexplained."
            yield Finding("problem", "The graded model fits poorly overall", text, "models")
        else:
            yield Finding("fine", "No clear overall misfit", text)
    if e.item_fit is not None and e.item_fit["p"].isna().all():
        text = "S-X² needs enough items and complete rows, and no skip logic or sampling weights."
        yield Finding("unchecked", "Item fit", text)
    elif e.item_fit is not None:
        rmsea = e.item_fit["rmsea"]
        poor = rmsea[(e.item_fit["p_adjusted"] < 0.05) & (rmsea > LIMITS["item_rmsea"])]
        if poor.empty:
            yield Finding("fine", "No item misfits by much", "By the S-X² test and its RMSEA.")
        else:
            title = count(len(poor), "item fits", "items fit") + " the graded model poorly"
            text = f"{_with_values(poor, 'RMSEA')}. Compare the dots with the dashed curves."
            yield Finding("note", title, text, "items", "misfit", tuple(poor.index))
    if e.reliability < LIMITS["reliability"]:
        text = f"It is {e.reliability:.2f}, which is too low for decisions about individuals."
        yield Finding("problem", "Reliability is low", text, "scores")


def _minima(e: Evidence) -> Iterator[Finding]:
    several = e.people(e.scores["n_minima"] > 1)
    if not several:
        yield Finding("fine", "Everyone has one best score", "Nobody has several minima.")
        return
    title = count(several, "person has", "people have") + " several minima"
    text = (
        f"That is {several / e.graded.n_persons:.1%}. Their answers fit more than one place on the "
        "surprisal index, and the best fit is their score. The column n_minima shows who they are."
    )
    yield Finding("note", title, text, "scores")


def _coverage(e: Evidence) -> Iterator[Finding]:
    counts = e.options["count"]
    if len(rare := counts[counts < LIMITS["option"]]):
        title = count(len(rare), "option is", "options are") + " hardly used"
        listed = prose((f"{option} of {item} ({n:.0f})" for (item, option), n in rare.items()), 6)
        text = f"Few people chose {listed}, so those curves are uncertain."
        yield Finding("note", title, text, "items")
    if e.classical is not None:
        missing = e.classical["missing"]
        if len(skipped := missing[missing > LIMITS["missing"]]):
            title = count(len(skipped), "item is", "items are") + " often unanswered"
            text = prose(f"{name} ({share:.0%})" for name, share in skipped.items())
            yield Finding("note", title, f"{text}. The models take that to mean nothing.", "items")
    options = e.graded.coding.options(e.data)
    rising = (e.items["slope"] >= 0).to_numpy()[:, None]
    last = e.graded.coding.n_options[:, None] - 1
    for name, ends in {"floor": last * ~rising, "ceiling": last * rising}.items():
        there = ((options == ends) | (options < 0)).all(0) & (options >= 0).any(0)
        if (share := e.people(there) / e.graded.n_persons) > LIMITS["end"]:
            text = "They gave the most extreme answer to every item, and cannot be told apart."
            yield Finding("note", f"{share:.0%} of people are at the {name}", text, "scores")


def _with_values(values: pd.Series, name: str) -> str:
    return prose(f"{item} ({name} {number(x)})" for item, x in values.items())
