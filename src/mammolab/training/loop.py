"""The training loop of every network."""

import copy
import math
import pickle
import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from mammolab.files.atomic import replacing
from mammolab.files.digest import derived_seed, file_digest
from mammolab.networks.classifier import Classifier, blank_classifier
from mammolab.progress import say, track
from mammolab.settings.errors import TrainingError
from mammolab.settings.study import Compute
from mammolab.settings.training import Augmentation
from mammolab.stats.auc import auc
from mammolab.training.augmentation import augment
from mammolab.training.batches import Batches
from mammolab.training.device import autocast, computing_on, uses_bfloat16
from mammolab.training.frozen import frozen_depth, frozen_outputs, run_steps, steps_of
from mammolab.training.job import Job, Outcome
from mammolab.training.optimiser import Optimiser, learning_rate
from mammolab.training.scoring import score

SECONDS_BETWEEN_CHECKPOINTS = 30


def train(job: Job, compute: Compute, title: str) -> None:
    """Take a job from wherever it was left to its outcome on disk."""
    with computing_on(compute) as device:
        trainer = Trainer(job, device)
        trainer.resume()
        if trainer.epochs_done:
            say(f"Resuming after epoch {trainer.epochs_done}: {title}.")
        saved = time.monotonic()
        with track(title, job.recipe.training.epochs, done=trainer.epochs_done) as advance:
            while not trainer.is_finished():
                trainer.train_epoch()
                if time.monotonic() - saved >= SECONDS_BETWEEN_CHECKPOINTS and not trainer.is_finished():
                    trainer.save_checkpoint()
                    saved = time.monotonic()
                advance(f"validation AUC {trainer.record.history[-1]['validation_auc']:.3f}")
        if trainer.epochs_done < job.recipe.training.epochs:
            say(f"{title}: stopped after epoch {trainer.epochs_done}; the best was {trainer.record.best_epoch}.")
        trainer.finish()


@dataclass
class _Record:
    history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class Trainer:
    def __init__(self, job: Job, device: torch.device) -> None:
        self.job, self.device, self.settings = job, device, job.recipe.training
        shape, parts = job.recipe.preprocessing.shape, (job.training, job.validation)
        self.training, self.validation = (Batches(part.samples, shape, device) for part in parts)
        torch.manual_seed(job.seed)
        self.network = (blank_classifier if job.start else Classifier)(job.recipe, job.class_count, job.function)
        if job.start:
            self.network.start_from(job.start.weights)
        self.network.to(device)
        self.network.normalisation.fit(self.training.in_order(self.settings.batch_size))
        # What is validated and kept: the network itself, or a running average of it.
        self.kept = copy.deepcopy(self.network) if self.settings.averaging else self.network
        self.optimiser = Optimiser(self.network, self.settings)
        self._validation_images, self._frozen_depth = self.validation, 0
        if job.recipe.augmentation == Augmentation():
            self._skip_frozen_layers()
        self.record = _Record()
        self._checkpoint = job.folder / "checkpoint.pt"

    def _skip_frozen_layers(self) -> None:
        size, parts = self.settings.batch_size, (self.training, self.validation)
        with self._autocast():
            self._frozen_depth = frozen_depth(self.network, self.training.take(np.arange(2)), sum(map(len, parts)))
            if depth := self._frozen_depth:
                self.training, self.validation = (
                    frozen_outputs(self.network, depth, one.in_order(size)) for one in parts
                )

    def _logits(self, network: Classifier, batch: Tensor) -> Tensor:
        with self._autocast():
            return run_steps(steps_of(network)[self._frozen_depth :], batch) if self._frozen_depth else network(batch)

    @property
    def epochs_done(self) -> int:
        return len(self.record.history)

    def is_finished(self) -> bool:
        stalled = 0 < self.settings.patience <= self.epochs_done - self.record.best_epoch
        return stalled or self.epochs_done >= self.settings.epochs

    def train_epoch(self) -> None:
        started, epoch = time.monotonic(), self.epochs_done + 1
        loss = self.learn(epoch)
        scores = score(partial(self._logits, self.kept.eval()), self.validation.in_order(self.settings.batch_size))
        if not (math.isfinite(loss) and np.isfinite(scores).all() and self._weights_are_finite()):
            raise TrainingError(
                f"the loss turned NaN or infinite in epoch {epoch}. "
                f"Lower training.learning_rate, which is {self.settings.learning_rate:g}."
            )
        truth = np.array(self.job.validation.classes)
        result = {
            "epoch": epoch,
            "train_loss": loss,
            "validation_loss": float(-np.log(scores[np.arange(len(truth)), truth].clip(1e-12)).mean()),
            "validation_auc": auc(truth, scores),
            "seconds": time.monotonic() - started,
        }
        if all(_merit(result) > _merit(earlier) for earlier in self.record.history):
            self.record.best_epoch = epoch
            self.record.best_weights = {
                name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
                for name, tensor in self.kept.state_dict().items()
            }
        self.record.history.append(result)

    def learn(self, epoch: int) -> float:
        # Each epoch has its own seed, so a resumed job needs no saved random state.
        seed = derived_seed(self.job.seed, epoch)
        torch.manual_seed(seed)
        random = np.random.default_rng(seed)
        count = len(self.training)
        batches = np.array_split(random.permutation(count), math.ceil(count / self.settings.batch_size))
        steps = self.settings.epochs * len(batches)
        truth = torch.tensor(self.job.training.classes, device=self.device)
        total = torch.zeros((), device=self.device)
        self.network.train()
        for step, rows in enumerate(batches, start=(epoch - 1) * len(batches)):
            images = augment(self.training.take(rows), self.job.recipe.augmentation, random)
            loss = _loss(self._logits(self.network, images), truth[rows])
            loss.backward()
            self.optimiser.step(learning_rate(self.settings, step, steps))
            if self.settings.averaging:
                self._average(1 / max(1, min(step + 1, self.settings.averaging * steps)))
            total += loss.detach() * len(rows)
        return total.item() / count

    def _average(self, share: float) -> None:
        for kept, latest in zip(self.kept.state_dict().values(), self.network.state_dict().values(), strict=True):
            if kept.is_floating_point():
                kept.lerp_(latest, share)

    def _autocast(self) -> torch.autocast:
        return autocast(self.device, self.settings)

    def _weights_are_finite(self) -> bool:
        return bool(torch.stack([one.detach().sum() for one in self.network.parameters()]).isfinite().all())

    def save_checkpoint(self) -> None:
        state = {part: getattr(self, part).state_dict() for part in ("network", "kept", "optimiser")}
        with replacing(self._checkpoint) as scratch:
            torch.save({**state, "record": vars(self.record)}, scratch)

    def resume(self) -> None:
        if not self._checkpoint.exists():
            return
        try:
            state = torch.load(self._checkpoint, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError):
            say("A checkpoint is damaged, so its job starts again.")
            return
        self.record = _Record(**state.pop("record"))
        for part, saved in state.items():
            getattr(self, part).load_state_dict(saved)

    def finish(self) -> None:
        with replacing(self.job.weights) as scratch:
            safetensors.torch.save_file(self.record.best_weights, scratch)
        self.kept.load_state_dict(self.record.best_weights)
        # Scored in float32, as in use, because thresholds are chosen on these.
        scores = score(self.kept.eval(), self._validation_images.in_order(self.settings.batch_size))
        machine = {
            "device": self.device.type,
            "precision": "bfloat16" if uses_bfloat16(self.device, self.settings) else "float32",
            "threads": str(torch.get_num_threads()),
            "torch": str(torch.__version__),
        }
        history = pd.DataFrame(self.record.history)
        self.job.finish(Outcome(history, self.record.best_epoch, scores, machine, file_digest(self.job.weights)))
        self._checkpoint.unlink(missing_ok=True)


def _loss(logits: Tensor, truth: Tensor) -> Tensor:
    if logits.shape[1] == 1:
        return functional.binary_cross_entropy_with_logits(logits[:, 0], truth.float())
    return functional.cross_entropy(logits, truth)


def _merit(epoch: dict[str, float]) -> tuple[float, float]:
    return epoch["validation_auc"], -epoch["validation_loss"]
