"""Successive halving. Each rung trains its candidates afresh, for more epochs; the last is the full training."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

import numpy as np

from mammolab.settings.strategy import Rule
from mammolab.stats.auc import auc
from mammolab.stats.operating_point import best_f2
from mammolab.study.budget import Budget, operations
from mammolab.study.plan import Contest, Fit, Plan
from mammolab.study.runner import Runner
from mammolab.training.job import Job


@dataclass
class Entry:
    """One candidate in one rung."""

    contest: Contest
    trial: int
    rung: int
    job: Job
    state: str = "stopped"
    """Or promoted, chosen, failed or over budget."""
    merit: dict[Rule, float] = field(default_factory=dict)
    chosen_for: list[str] = field(default_factory=list)
    failure: str = ""

    @property
    def title(self) -> str:
        return f"trial {self.trial}, rung {self.rung}, {self.contest.task}, run {self.contest.run}"

    @property
    def is_in_full(self) -> bool:
        return self.rung == len(self.contest.epochs_by_rung)


class Halving:
    def __init__(self, contest: Contest) -> None:
        self.contest = contest
        self.entries: list[Entry] = []
        self.winners: list[list[Fit]] = []

    def waves(self, runner: Runner) -> Iterator[list[Entry]]:
        """Whoever asks for the next wave has run the last one."""
        contest, budget, standing = self.contest, Budget(self.contest), list[Entry]()
        queue, places = list(range(1, len(contest.trials) + 1)), len(contest.trials)
        for rung, epochs in enumerate(contest.epochs_by_rung, start=1):
            budget.open_rung()
            waiting, earlier, standing = iter(queue), {entry.trial: entry for entry in standing}, []
            # If all of them fail, the next in line get their places.
            while not standing and (wave := self._admit(waiting, places, rung, epochs, budget)):
                yield wave
                standing = [entry for entry in wave if _judge(entry, runner)]
                for entry in (entry for entry in wave if earlier):
                    earlier[entry.trial].state = "promoted"
            rankings = [ranked(standing, rule) for rule in contest.rules.values()]
            queue = list(dict.fromkeys(entry.trial for entry in chain(*zip(*rankings, strict=True))))
            places = contest.search.places_after(len(standing), len(set(contest.rules.values())))
        for name, rule in contest.rules.items() if standing else ():
            best = ranked(standing, rule)[0]
            best.state = "chosen"
            best.chosen_for.append(name)
            self.winners.append([fit.named(name) for fit in contest.models[best.trial - 1]])

    def missing(self) -> list[str]:
        contest, cause = self.contest, next((entry.failure for entry in reversed(self.entries) if entry.failure), "")
        place = f"{contest.task}, run {contest.run}"
        return [
            f"{name}, {place}: no candidate finished; the last: {cause}" for name in contest.rules if not self.winners
        ]

    def _admit(self, waiting: Iterator[int], places: int, rung: int, epochs: int, budget: Budget) -> list[Entry]:
        wave: list[Entry] = []
        while len(wave) < places and (trial := next(waiting, 0)):
            full_length = self.contest.trials[trial - 1].job
            self.entries.append(entry := Entry(self.contest, trial, rung, shortened(full_length, epochs)))
            if budget.could_finish(full_length) and budget.pay(entry.job):
                wave.append(entry)
            else:
                entry.state = "over budget"
        return wave


def run_searches(plan: Plan, searches: list[Halving], runner: Runner) -> None:
    """The searches of one task, rung by rung, side by side. Their winners join the plan."""
    ordinary = {fit.job.key: fit for fit in plan.fits}
    for rung, waves in enumerate(zip_longest(*(one.waves(runner) for one in searches), fillvalue=[]), start=1):
        entries = list(chain(*waves))
        for entry in entries:
            for job in entry.job.chain():
                runner.titles.setdefault(job.key, entry.title if job is entry.job else f"a stage of {entry.title}")
        jobs, short = [entry.job for entry in entries], {entry.job.key for entry in entries if not entry.is_in_full}
        if not short:  # The finalists are few, so the study's other jobs join them, and the longest start first.
            jobs += [fit.job for fit in ordinary.values() if fit.task == searches[0].contest.task]
            jobs.sort(key=operations, reverse=True)
        waiting = [job for job in jobs if not job.outcome()]
        runner.run_wave(waiting, f"Search, rung {rung}", without_weights=short - set(ordinary))
    for winner in (winner for search in searches for winner in search.winners):
        plan.add(winner)
    planned = {fit.job.key for fit in plan.fits}
    for entry in (entry for search in searches for entry in search.entries if entry.job.key not in planned):
        runner.remove_weights(entry.job)


def remove_losers_stages(plan: Plan, runner: Runner) -> None:
    """Only after the last task, since tasks share their stages."""
    planned = {part.job.key for part in plan.parts}
    for stage in (stage for contest in plan.contests for stage in contest.stages if stage.key not in planned):
        runner.remove_weights(stage)


def shortened(job: Job, epochs: int) -> Job:
    """With the whole schedule of the learning rate, which tells more than the start of a long one does."""
    training = job.recipe.training.model_copy(update={"epochs": epochs})
    return replace(job, recipe=job.recipe.model_copy(update={"training": training}))


def ranked(entries: list[Entry], rule: Rule) -> list[Entry]:
    return sorted(entries, key=lambda entry: (-entry.merit[rule], -entry.merit["auc"], entry.trial))


def _judge(entry: Entry, runner: Runner) -> bool:
    if (outcome := entry.job.outcome()) is None:
        entry.state, entry.failure = "failed", runner.failures[entry.job.key]
        return False
    truth, scores = np.array(entry.job.validation.classes), outcome.validation_scores
    entry.merit["auc"] = auc(truth, scores)
    if entry.job.class_count == 2:
        entry.merit["f2"] = best_f2(truth, scores[:, 1])
    return True
