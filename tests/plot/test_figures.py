import subprocess
import sys
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm

import jaxirt
from jaxirt import plot
from jaxirt.plot.options import option_colours
from tests import legibility, oracles

ODD = "<b>$x_{1</b>"
# Set as a formula, this one would fail.
PRICE = r"_from $5 to $\nine"
TWO = [ODD, PRICE]


@pytest.fixture(scope="module")
def s(scale):
    table = scale.table.rename(columns={"q1": ODD, "q2": PRICE})
    graded, curves = jaxirt.fit(table), jaxirt.fit_surprisal(table)
    sites = jaxirt.Responses(table.assign(site=TWO * 405), group="site")
    return SimpleNamespace(
        table=table,
        graded=graded,
        curves=curves,
        both={ODD: graded, PRICE: curves},
        groups=jaxirt.fit(sites, invariant=table.columns[1:]),
        scores={ODD: table.sum(axis=1).rename(ODD), PRICE: graded.score()["theta"]},
    )


def single():
    return plt.subplots(layout="constrained")[1]


NAMED = {
    "probability": lambda s: plot.probability(s.curves, TWO, bands=True, against=s.graded),
    "surprisal": lambda s: plot.surprisal(s.both, "q3", x="arc_length"),
    "sensitivity": lambda s: plot.sensitivity(s.curves, ODD, ax=single()),
    "item_characteristics": lambda s: plot.item_characteristics(s.graded, TWO),
    "item_information": lambda s: plot.item_information(s.graded, ax=single()),
    "expected_score": lambda s: plot.expected_score(s.both, "q3"),
    "power": lambda s: plot.power(s.curves, TWO),
    "entropy": lambda s: plot.entropy(s.curves, ODD),
    "cumulative_item_scopes": lambda s: plot.cumulative_item_scopes(s.curves, ODD),
    "cumulative_scope": lambda s: plot.cumulative_scope(s.both),
    "item_scopes": lambda s: plot.item_scopes(s.both),
    "test_information": lambda s: plot.test_information(s.graded, shortened={ODD: TWO}),
    "by_group": lambda s: plot.by_group(s.groups, ODD),
    "probability_triangle": lambda s: plot.probability_triangle(s.curves, TWO),
    "surprisal_surface": lambda s: plot.surprisal_surface(s.curves, TWO),
    "mutual_entropy": lambda s: plot.mutual_entropy(s.table),
    "local_dependence": lambda s: plot.local_dependence(s.graded),
    "agreement": lambda s: plot.agreement(s.scores[ODD] > 13, s.scores[PRICE] > 0),
    "score_distribution": lambda s: plot.score_distribution(s.scores[ODD], cutoffs={PRICE: 9}),
    "person_curves": lambda s: plot.person_curves(s.curves, s.table.head(2).set_axis(TWO)),
    "person_item_map": lambda s: plot.person_item_map(s.graded),
    "score_densities": lambda s: plot.score_densities(s.scores),
    "score_scatter": lambda s: plot.score_scatter(s.scores),
}


@pytest.mark.parametrize("name", NAMED)
def test_names_appear_as_typed_and_nothing_overlaps(s, name):
    figure = NAMED[name](s)
    assert any(ODD in text for text, _ in legibility.drawn_texts(figure))
    assert legibility.faults(figure) == []


def test_the_check_sees_clipped_and_crossing_text_but_not_parallel_slants():
    figure = plt.figure()
    for x, text, angle in [(0.2, "first", 45), (0.26, "second", 45), (0.9, "clipped", 0)]:
        figure.text(x, 0.2, text * 4, rotation=angle)
    for text, angle in [("up", 45), ("down", -45)]:
        figure.text(0.5, 0.7, text * 4, rotation=angle, ha="center", va="center")
    assert legibility.faults(figure) == ["clipped" * 4, ("up" * 4, "down" * 4)]


def test_sixty_items_of_eleven_options_stay_legible():
    steps = {f"b{k}": np.linspace(-1, 1, 60) + (k - 5) / 3 for k in range(1, 11)}
    bank = jaxirt.from_parameters({"a": np.linspace(0.6, 2.5, 60), **steps}, "graded")
    figures = [
        plot.item_scopes(bank),
        plot.probability(bank, bank.coding.names[:2]),
        plot.cumulative_item_scopes(bank, ax=single()),
    ]
    assert [legibility.faults(figure) for figure in figures] == [[], [], []]
    assert len({line.get_color() for line in figures[1].axes[0].lines}) == 11
    assert len(figures[2].axes[0].get_legend().get_texts()) == 6


def test_curves_are_the_graded_models(graded):
    table = graded.item_table("intercept").loc["q4"]
    axes = plot.probability(graded, "q4").axes[0]
    theta = norm.ppf(axes.lines[0].get_xdata() / 100)
    expected = oracles.graded(table["slope"], table.filter(regex="^intercept"), theta)
    assert_allclose([line.get_ydata() for line in axes.lines], expected, atol=1e-9)
    assert f"scope {graded.item_scopes()['q4']:.1f} bits" in [t.get_text() for t in axes.texts]
    lines = plot.surprisal(graded, "q4").axes[0].lines
    assert_allclose([line.get_ydata() for line in lines], -np.log(expected) / np.log(4), atol=1e-8)


def test_points_lie_on_a_true_curve_and_off_a_false_one():
    table = oracles.simulate(6500, 9, 4, seed=3).table

    def gap(table):
        axes = plot.probability(jaxirt.fit(table), "q1").axes[0]
        points = axes.collections[0].get_offsets().reshape(-1, 4, 2)[1:-1]
        drawn = [np.interp(points[:, 0, 0], *line.get_data()) for line in axes.lines]
        return np.abs(points[..., 1].T - drawn).max()

    assert gap(table) < 0.04
    assert gap(table.assign(q1=table["q1"].replace({1: 3, 3: 1}))) > 0.1


@pytest.mark.slow
def test_the_cycles_points_are_its_bins(scale, graded):
    paper = jaxirt.fit_surprisal(scale.table, method="cycle", n_bins=16)
    points = plot.probability(paper, "q2").axes[0].collections[0].get_offsets()
    bins = paper.bins().query("item == 'q2'").sort_values(["centre", "option"])
    assert_allclose(points, bins[["centre", "proportion"]])
    with pytest.raises(ValueError, match="no normal trait"):
        plot.item_information(paper)
    assert plot.power(paper, "q2").axes[0].get_ylabel() == "Power (M-bits/index)"
    with pytest.raises(ValueError, match="Plot them apart"):
        plot.power({"cycle": paper, "graded": graded})


def test_space_curves_lie_on_their_surfaces(graded):
    flat = plot.probability_triangle(graded, "q1").axes[0].lines[-2]
    bent = plot.surprisal_surface(graded, "q1").axes[0].lines[-2]
    assert_allclose(np.sum(flat.get_data_3d(), axis=0), 1)
    assert_allclose(3.0 ** -np.array(bent.get_data_3d()), flat.get_data_3d())
    for n_components in (2, 3):
        figure = plot.principal_components(graded, n_components)
        assert {"5%", "95%"} <= {text for text, _ in legibility.drawn_texts(figure)}
        assert legibility.faults(figure) == []


def test_a_key_is_never_pooled_with_a_distractor(scale):
    data = jaxirt.Responses(scale.table.replace({3: 1, 1: 3}), key=dict.fromkeys(scale.table, 1))
    fit = jaxirt.fit(data, "nominal")
    figure = plot.probability_triangle(fit, "q1")
    key = figure.axes[0].lines[-2].get_data_3d()[2]
    assert key[60] == pytest.approx(fit.probability([50])["q1"][1].item())
    assert "P(key) = 1" in [text.get_text() for text in figure.axes[0].texts]


def test_a_shortened_test_has_less_information(graded):
    information, error = plot.test_information(graded, shortened=["q1", "q2"]).axes
    (theta, full), (_, short) = (line.get_data() for line in information.lines)
    assert_allclose(full - short, graded.information(theta).iloc[:, 2:].sum(axis=1))
    assert_allclose(error.lines[1].get_ydata(), short**-0.5)
    assert error.get_ylim()[1] > 1.5 * short.max() ** -0.5


def test_groups_are_drawn_on_one_trait(s):
    free, shared = plot.by_group(s.groups, TWO).axes

    def gap(axes):
        first, second = (np.interp([-1, 0, 1], *line.get_data()) for line in axes.lines)
        return np.abs(first - second).max()

    assert gap(shared) < 1e-3 < gap(free)


def test_scree_and_heatmaps_show_their_tables(scale, graded):
    table = jaxirt.eigenvalues(scale.table)
    assert_allclose(plot.scree(table).axes[0].lines[0].get_ydata(), table["eigenvalue"])
    figure = plot.mutual_entropy(scale.table, by=graded)
    shown = figure.axes[5].collections[0].get_array()
    wanted = jaxirt.mutual_entropy(scale.table, by=graded).loc["80-100%"].to_numpy()
    assert figure.axes[5].get_title("left") == "Percentiles 80-100%"
    assert_allclose(shown[0, 1:], wanted[0, 1:])


def test_a_cutoff_is_its_categorys_lowest_score():
    scores, cutoffs = [0, 4, 5, 9, 10, np.nan], {"High": 10, "Mild": 5}
    figure = plot.score_distribution(scores, cutoffs=cutoffs, weights=[1, 1, 2, 1, 5, 9])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == [
        "Below 5 (20%)",
        "Mild (30%)",
        "High (50%)",
    ]
    assert [sum(bars.datavalues) for bars in figure.axes[0].containers] == [2, 3, 5]


def test_densities_have_unit_area_and_skip_infinite_scores(s):
    figure = plot.score_densities(s.scores | {"ml": s.graded.score(method="ml")["theta"]})
    for line in figure.axes[0].lines:
        assert np.trapezoid(line.get_ydata(), line.get_xdata()) == pytest.approx(1, abs=0.01)


def test_a_code_keeps_its_colour_when_reversed_or_when_others_are_absent(scale):
    table = scale.table.assign(q1=3 - scale.table["q1"], q2=scale.table["q2"].clip(1))
    colours = option_colours(jaxirt.fit(jaxirt.Responses(table, reverse=["q1"])).coding.items)
    assert colours["q1"] == colours["q3"] and colours["q2"].items() < colours["q3"].items()


@pytest.mark.slow
def test_study_plots_show_the_summary(graded):
    study = jaxirt.study(graded, n=[250, 1000], replications=8)
    slopes = study.summary().query("parameter == 'slope' and n == 1000")
    figures = {"mean": plot.recovery(study), "coverage": plot.coverage(study)}
    for column, figure in (figures | {"rmse": plot.recovery(study, "rmse")}).items():
        assert_allclose(figure.axes[0].collections[3].get_offsets(), slopes[["truth", column]])
    figure = plot.score_recovery(study)
    wanted = study.recovery().query("n == 250 and score == 'model'")
    assert_allclose(figure.axes[1].lines[0].get_xydata(), wanted[["theta", "rmse"]])
    assert legibility.faults(figure) == legibility.faults(figures["coverage"]) == []


@pytest.mark.slow
def test_each_of_many_conditions_has_its_own_colour(graded):
    study = jaxirt.study(graded, n=list(range(250, 320, 10)), replications=8)
    dots = plot.recovery(study).axes[0].collections[1::2]
    assert len({tuple(x.get_facecolor()[0]) for x in dots}) == 7
    lines = plot.score_recovery(study).axes[0].lines[:-1]
    assert len({(line.get_color(), line.get_linestyle()) for line in lines}) == 14


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda fit: plot.probability(fit, "q99"), "no item: 'q99'"),
        (lambda fit: plot.probability(fit, x="sum"), "x must be"),
        (lambda fit: plot.probability(fit, ax=single()), "9 panels, but ax holds 1"),
        (lambda fit: plot.probability(pd.DataFrame()), "fitted item model"),
        (lambda fit: plot.surprisal_surface(fit, ax=single()), "projection"),
        (lambda fit: plot.by_group(fit), "one group"),
        (lambda fit: plot.person_curves(fit, fit.data), "at most 60 people"),
        (lambda fit: plot.score_distribution([np.nan]), "no finite scores"),
        (lambda fit: plot.score_distribution([1, 2], weights=[1]), "each of the 2 scores"),
    ],
)
def test_errors_name_the_cause(graded, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(graded)


def test_matplotlib_loads_only_when_used():
    code = "import sys, jaxirt.cli; assert 'matplotlib' not in sys.modules; jaxirt.plot.scree"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_item_map_follows_a_trait_far_from_zero():
    difficulties = [92.0, 96.0, 99.0, 106.0]
    table = {"item": list("abcd"), "a": [0.3] * 4, "b": difficulties}
    model = jaxirt.from_parameters(table, "2pl", mean=100, sd=5)
    axes = plot.person_item_map(model, np.tri(4, dtype=int)).axes[0]
    assert_allclose([x.get_offsets()[0, 0] for x in axes.collections], difficulties)
