"""Contenders for the diagnostics. Fitting the model is not timed."""

import numpy as np

from benchmarks.contenders import mirt_model, r_call, silent

# Peers take their parameters from this many rows, which changes no diagnostic's cost.
SAMPLE = 2000
R_FIT = f"""
    values <- mod2values(mirt(head(x, {SAMPLE}), 1, 'graded', verbose = FALSE))
    fit <- mirt(x, 1, 'graded', pars = values, TOL = NaN, verbose = FALSE)"""
R_CALLS = {
    "model_fit": "M2(fit, type = 'C2')",
    "item_fit": "itemfit(fit, c('S_X2', 'infit'))",
    "person_fit": "personfit(fit)",
    "local_dependence": "lapply(c('LD', 'Q3'), function(x) residuals(fit, x, verbose = FALSE))",
    "reliability": "list(marginal_rxx(fit), empirical_rxx(fscores(fit, full.scores.SE = TRUE)))",
    "sum_score_table": "fscores(fit, 'EAPsum', full.scores = FALSE, verbose = FALSE)",
    "item_statistics": "itemstats(x)",
    "dif": """DIF(multipleGroup(x, 1, factor(seq_len(nrow(x)) %% 2), 'graded', verbose = FALSE,
        invariance = c(colnames(x), 'free_means', 'free_var')),
        c('a1', 'd1', 'd2', 'd3', 'd4'), scheme = 'drop', verbose = FALSE)""",
}
PSYCH = {
    "polychoric": "psych::polychoric(x, correct = 0, global = FALSE)",
    # psych uses a moment formula, and jaxirt maximum likelihood.
    "polyserial": "psych::polyserial(data.frame(y = rowSums(x)), x)",
    "internal_consistency": "lapply(c(FALSE, TRUE), function(p) psych::omega(x, 1, poly = p))",
    "parallel_analysis": "psych::fa.parallel(x, fa = 'pc', cor = 'poly', sim = F, plot = F)",
    "kmo": "psych::KMO(x)",
    "bartlett": "psych::cortest.bartlett(x)",
    "factor_scores": "psych::fa(x, 1, fm = 'ml')",
}
R_CALLS |= PSYCH
WITHOUT_FIT = (*PSYCH, "item_statistics", "dif")


def ours(answers, check):
    import jaxirt

    if check == "dif":
        table = np.column_stack([answers, np.arange(len(answers)) % 2])
        return silent(lambda: jaxirt.dif(table, group=f"item{table.shape[1]}"))
    if check == "polyserial":
        return silent(lambda: jaxirt.polyserial(answers, answers.sum(1)))
    if check in WITHOUT_FIT:
        return silent(lambda: getattr(jaxirt, check)(answers))
    return silent(getattr(jaxirt.fit(answers), check))


def python_mirt(answers, check):
    import mirt
    from mirt.diagnostics import compute_ld_statistics

    fit = None if check in WITHOUT_FIT else mirt_model(answers[:SAMPLE])
    groups = np.arange(len(answers)) % 2
    calls = {
        "model_fit": lambda: mirt.compute_fit_indices(fit, answers, n_quadpts=61),
        "item_fit": lambda: mirt.itemfit(fit, answers, ["infit", "outfit", "S_X2"], na_rm=True),
        "person_fit": lambda: mirt.personfit(fit, answers, statistics=["Zh"]),
        "local_dependence": lambda: compute_ld_statistics(fit, answers, n_quadpts=61),
        "reliability": lambda: (mirt.marginal_rxx(fit), mirt.fscores(fit, answers, n_quadpts=61)),
        "sum_score_table": lambda: mirt.fscores(fit, answers, method="EAPsum", n_quadpts=61),
        "dif": lambda: mirt.multigroup_dif(answers, groups, "GRM", n_quadpts=61),
    }
    return silent(calls[check])


def r(answers, check):
    setup = "" if check in WITHOUT_FIT else R_FIT
    if check in PSYCH:
        setup = "invisible(psych::fa(Science)); options(mc.cores = 1)"
    return r_call(answers, R_CALLS[check], setup)
