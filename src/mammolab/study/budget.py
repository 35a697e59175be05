"""A search's budget. It counts operations, not seconds, so that no result depends on timing."""

from mammolab.settings.errors import StudyError
from mammolab.settings.lesion_cnn import LesionCnn
from mammolab.settings.preprocessing import Preprocessing
from mammolab.settings.recipe import Recipe
from mammolab.study.plan import Contest
from mammolab.training.job import Job

_PASSES_A_TRAINING_ROW = 3
"""Forward, and backward to both the weights and the input."""


def operations(job: Job) -> float:
    """The multiplications and additions of its convolutions and matrix products, if it runs to its last epoch."""
    passes = _PASSES_A_TRAINING_ROW * len(job.training.classes) + len(job.validation.classes)
    return float(forward_operations(job) * passes * job.recipe.training.epochs)


def forward_operations(job: Job) -> int:
    network, own = job.recipe.network, job.recipe.preprocessing
    if isinstance(network, LesionCnn):
        return network.operations(own.channels, own.shape, 1 if job.class_count == 2 else job.class_count)
    from mammolab.training.cost import count_operations

    bare = Recipe(network=network, head=job.recipe.head, preprocessing=Preprocessing(size=own.size, views=own.views))
    return count_operations(bare, job.class_count, job.function)


class Budget:
    """Each rung may spend an equal share of what is left."""

    def __init__(self, contest: Contest) -> None:
        self._left, self._rungs = contest.search.budget or float("inf"), len(contest.epochs_by_rung)
        self._most_for_a_winner = self._left / self._rungs / len(contest.rules)
        self._for_this_rung = 0.0

    def open_rung(self) -> None:
        self._for_this_rung = self._left / self._rungs
        self._rungs -= 1

    def could_finish(self, full_length: Job) -> bool:
        return self._left == float("inf") or operations(full_length) <= self._most_for_a_winner

    def pay(self, job: Job) -> bool:
        if (cost := operations(job)) > self._for_this_rung:
            return False
        self._for_this_rung -= cost
        self._left -= cost
        return True


def refuse_small_budget(contest: Contest) -> None:
    budget = Budget(contest)
    if not any(budget.could_finish(fit.job) for fit in contest.trials):
        least = min(operations(fit.job) for fit in contest.trials) * len(contest.epochs_by_rung) * len(contest.rules)
        raise StudyError(
            f"search.budget is {contest.search.budget:.3g} operations, but even the cheapest candidate needs "
            f"a budget of {1.005 * least:.3g} to be trained in full."
        )
