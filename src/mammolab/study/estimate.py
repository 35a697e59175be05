"""The time and disk that a plan will take."""

from collections import Counter
from statistics import mean
from typing import TYPE_CHECKING

import pandas as pd

from mammolab.settings.study import Compute
from mammolab.study.plan import Contest, Plan
from mammolab.study.search import shortened
from mammolab.study.workers import Workers
from mammolab.training.job import Job

if TYPE_CHECKING:
    from mammolab.training.cost import Cost

_VALIDATION_COST = 1 / 3
"""Of a validation row, beside a training row: it has no backward pass."""
_CANDIDATES_TIMED = 12


def estimate(plan: Plan, workers: Workers) -> str:
    # A cluster's kind of device may be absent here.
    costs = _Costs(Compute(threads=workers.compute.threads) if workers.compute.cluster else workers.compute)
    jobs = {part.job.key: part.job for part in plan.parts}
    waiting = [job for job in jobs.values() if not job.outcome()]
    seconds = [costs.seconds_an_epoch(job) * job.recipe.training.epochs for job in waiting]
    seconds += [one for contest in plan.contests for one in _search_seconds(contest, costs)]
    if not seconds:
        return ""
    front_seconds, front_bytes = _stored_outputs(waiting, costs)
    total = max(sum(seconds) / workers.jobs_at_once, max(seconds)) + front_seconds / workers.jobs_at_once
    time = f"{total / 3600:.1f} hours" if total > 5400 else f"{max(total / 60, 1):.0f} min"
    return (
        f" Estimated at this machine's speed, with {workers.jobs_at_once} at a time: {time} if no job stops early, "
        f"and up to {(_disk(plan, costs) + front_bytes) / 1e9:.2f} GB of disk."
    )


def rung_sizes(contest: Contest) -> list[tuple[int, int]]:
    """Candidates and epochs, if none fails or is over budget."""
    sizes, entrants = [], len(contest.trials)
    for epochs in contest.epochs_by_rung:
        sizes.append((entrants, epochs))
        entrants = min(entrants, contest.search.places_after(entrants, len(set(contest.rules.values()))))
    return sizes


class _Costs:
    def __init__(self, compute: Compute) -> None:
        self._compute, self._known = compute, dict[tuple, "Cost"]()

    def seconds_an_epoch(self, job: Job) -> float:
        return self.measured(job).seconds * (len(job.training.classes) + _VALIDATION_COST * len(job.validation.classes))

    def weight_bytes(self, job: Job) -> int:
        return self.measured(job).weight_bytes

    def measured(self, job: Job) -> "Cost":
        from mammolab.training.cost import measure_cost

        recipe = job.recipe
        kind: tuple = recipe.network, recipe.head.after, recipe.freeze, recipe.preprocessing.shape, recipe.augmentation
        kind += (bool(recipe.training.head_epochs),)
        if kind not in self._known:
            self._known[kind] = measure_cost(job, self._compute)
        return self._known[kind]


def _stored_outputs(jobs: list[Job], costs: _Costs) -> tuple[float, int]:
    """Their seconds and bytes. Jobs with the same start share them."""
    outputs: dict[tuple, Cost] = {}
    for job in (job for job in jobs if costs.measured(job).front_bytes):
        recipe, cost = job.recipe, costs.measured(job)
        front = job.start and job.start.key, recipe.head.after, recipe.freeze, recipe.preprocessing
        stored = [(job.training, recipe.augmentation.flips), (job.validation, recipe.head.average_flips)]
        for part, flips in stored if cost.stores_throughout else [(job.training, False)]:
            outputs |= {(front, sample, flip): cost for sample in part.samples for flip in range(4 if flips else 1)}
    return sum(one.front_seconds for one in outputs.values()), sum(one.front_bytes for one in outputs.values())


def _search_seconds(contest: Contest, costs: _Costs) -> list[float]:
    seconds = [costs.seconds_an_epoch(job) * job.recipe.training.epochs for job in contest.stages if not job.outcome()]
    for entrants, epochs in rung_sizes(contest):
        done = sum(bool(shortened(fit.job, epochs).outcome()) for fit in contest.trials)
        if done < entrants:
            an_epoch = mean(costs.seconds_an_epoch(fit.job) for fit in contest.trials[:_CANDIDATES_TIMED])
            seconds += [an_epoch * epochs] * (entrants - done)
    return seconds


def _disk(plan: Plan, costs: _Costs) -> float:
    sizes: Counter[tuple[str, str]] = Counter()
    for fit in plan.fits:
        sizes[fit.task, fit.strategy] += costs.weight_bytes(fit.job)
    for contest in plan.contests:
        sizes[contest.task, contest.name] += rung_sizes(contest)[-1][0] * costs.weight_bytes(contest.trials[0].job)
    by_task = pd.Series(sizes).groupby(level=0)
    # A model is a copy of its job's weights. With keep = "best", one task's other jobs are there for a while.
    models = 2 * by_task.sum().sum() if plan.study.keep == "all" else 2 * by_task.max().sum() + by_task.sum().max()
    stages = [*(stage.job for stage in plan.stages), *(job for contest in plan.contests for job in contest.stages)]
    return models + sum(map(costs.weight_bytes, {job.key: job for job in stages}.values()))
