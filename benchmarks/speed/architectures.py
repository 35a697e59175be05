"""Ten networks drawn from the search space, beside Keras. Both train with AdamW."""

from statistics import geometric_mean

from lesion_cnn import cohort, keras, ours, planned

_SEED = 7


def rows(bench):
    settings = {"seed": _SEED, "search.trials": 10, "training.optimiser": "adamw"}
    ratios = []
    for fit in planned(cohort(bench), "paper-architecture-search", settings).contests[0].trials:
        job, network = fit.job, fit.job.recipe.network
        speed, theirs = ours(bench, job).result, [keras(bench, job, *how).result for how in ((), ("pool-first",))]
        ratios.append([speed / one for one in theirs])
        shape = (", ".join(map(str, part)) for part in (network.kernels, network.kernel_sizes, network.pools))
        cells = [f"{one:.0f} ({speed / one:.1f}x)" for one in theirs]
        yield _row("; ".join([str(job.recipe.preprocessing.size), *shape]), f"{speed:.0f}", *cells)
    yield _row("Geometric mean", "", *(f"{geometric_mean(column):.1f}x" for column in zip(*ratios, strict=True)))


def _row(*cells):
    columns = "Input; kernels; their sizes; pools", "mammolab", "Keras", "Keras, pooling before ReLU"
    return dict(zip(columns, cells, strict=True))
