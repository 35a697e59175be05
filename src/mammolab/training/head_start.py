"""Readying the new head of a shortened network, before any published layer changes."""

import numpy as np
import torch

from mammolab.networks.classifier import Classifier, loss_of
from mammolab.networks.shortened import Shortened
from mammolab.settings.training import Training
from mammolab.training.batches import Batches, all_sent_to
from mammolab.training.frozen import logits_from
from mammolab.training.inference import inference
from mammolab.training.job import Job
from mammolab.training.optimiser import Optimiser, learning_rate
from mammolab.training.order import draw_batches
from mammolab.training.stored_outputs import Front, StoredOutputs

_ROWS_MEASURED = 32


def start_head(job: Job, network: Classifier, device: torch.device) -> None:
    """An untrained head that pools by a soft maximum points at nothing, and its gradients only spoil the layers."""
    assert isinstance(network.body, Shortened)
    random, own = np.random.default_rng(job.seed), job.recipe.training
    some = [job.training.samples[row] for row in random.permutation(len(job.training.samples))[:_ROWS_MEASURED]]
    with inference():
        network.body.fit(map(network.network_input, Batches(some, job.recipe.preprocessing.shape, device).in_order(1)))
    if not own.head_epochs:
        return
    # The head reads standardised features, so these suit any network.
    settings = Training(learning_rate=3e-3, weight_decay=0.1, warmup=0.1, balance=own.balance)
    features = StoredOutputs(Front(job, network, 1, device), job.training.samples, [()])
    batches = [rows for _ in range(own.head_epochs) for rows in draw_batches(job.training.classes, settings, random)]
    optimiser, classes = Optimiser(network, settings), np.array(job.training.classes)
    truths = all_sent_to(device, [classes[rows] for rows in batches])
    for step, (values, truth) in enumerate(zip(features.stream(batches), truths, strict=True)):
        loss_of(logits_from(network, 1, values), truth).backward()
        optimiser.step(learning_rate(settings, step, len(batches)))
