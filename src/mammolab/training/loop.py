"""The training loop of every network."""

import copy
import io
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
from torch.optim.swa_utils import get_ema_multi_avg_fn

from mammolab.files.atomic import write_bytes
from mammolab.files.digest import derived_seed, file_digest
from mammolab.networks.classifier import Classifier, blank_classifier, loss_of
from mammolab.networks.shortened import Shortened
from mammolab.progress import say, track
from mammolab.settings.errors import TrainingError
from mammolab.settings.study import Compute
from mammolab.settings.training import Augmentation
from mammolab.stats.auc import auc
from mammolab.training.augmentation import augment, draw_changes, flips_if
from mammolab.training.batches import Batches, all_sent_to
from mammolab.training.cuda_graphs import Replayed
from mammolab.training.device import autocast, computing_on, describe_machine
from mammolab.training.ensemble import Ensemble
from mammolab.training.frozen import logits_from, stored_depth
from mammolab.training.head_start import start_head
from mammolab.training.job import Job, Outcome
from mammolab.training.optimiser import Optimiser, learning_rate
from mammolab.training.order import draw_batches
from mammolab.training.scoring import score
from mammolab.training.stored_outputs import Front, StoredOutputs


def train(job: Job, compute: Compute, title: str) -> None:
    """Take a job from wherever it was left to its outcome on disk."""
    with computing_on(compute) as device:
        trainer = Trainer(job, device, cuda_graphs=compute.cuda_graphs)
        trainer.resume()
        if trainer.epochs_done:
            say(f"Resuming after epoch {trainer.epochs_done}: {title}.")
        saved = time.monotonic()
        with track(title, job.recipe.training.epochs, done=trainer.epochs_done) as advance:
            while not trainer.is_finished():
                trainer.train_epoch()
                if time.monotonic() - saved >= compute.checkpoint_seconds and not trainer.is_finished():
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
    def __init__(self, job: Job, device: torch.device, *, cuda_graphs: bool = False) -> None:
        self.job, self.device, self.settings = job, device, job.recipe.training
        shape, parts = job.recipe.preprocessing.shape, (job.training, job.validation)
        self.training, self.validation = (Batches(part.samples, shape, device, hold=True) for part in parts)
        torch.manual_seed(job.seed)
        self.network = (blank_classifier if job.start else Classifier)(job.recipe, job.class_count, job.function)
        if job.start:
            self.network.start_from(job.start.weights)
        self.network.to(device)
        self.network.normalisation.fit(self.training.in_order(self.settings.batch_size))
        # What is validated and kept: the network itself, or a running average of it.
        self.kept = copy.deepcopy(self.network) if self.settings.averaging else self.network
        self.optimiser = Optimiser(self.network, self.settings)
        self._front: Front | None = None
        self._stored_flips = flips_if(job.recipe.augmentation.flips)
        if depth := stored_depth(job, self.network, next(self.training.in_order(2))):
            self._front = Front(job, self.network, depth, device)
            self.training = StoredOutputs(self._front, job.training.samples, self._stored_flips)
            self.validation = StoredOutputs(self._front, job.validation.samples, [()])
        self._augmentation = Augmentation() if self._front else job.recipe.augmentation
        replays = cuda_graphs and device.type == "cuda"
        self._replayed = Replayed(self._gradients, self.network.parameters()) if replays else None
        self.record = _Record()
        self._checkpoint = job.folder / "checkpoint.pt"

    def _logits(self, network: Classifier, batch: Tensor) -> Tensor:
        with autocast(self.device, self.settings):
            return logits_from(network, self._front.depth if self._front else 0, batch)

    @property
    def epochs_done(self) -> int:
        return len(self.record.history)

    def is_finished(self) -> bool:
        stalled = 0 < self.settings.patience <= self.epochs_done - self.record.best_epoch
        return stalled or self.epochs_done >= self.settings.epochs

    def train_epoch(self) -> None:
        started, epoch = time.monotonic(), self.epochs_done + 1
        if epoch == 1 and isinstance(self.network.body, Shortened):
            start_head(self.job, self.network, self.device)
            self.kept.load_state_dict(self.network.state_dict())
        summed = self.learn(epoch)
        scores = score(partial(self._logits, self.kept.eval()), self.validation.in_order(self.settings.batch_size))
        loss = summed.item() / len(self.training)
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
        if epoch == 1 or _merit(result) > _merit(self.record.history[self.record.best_epoch - 1]):
            self.record.best_epoch = epoch
            self.record.best_weights = {
                name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
                for name, tensor in self.kept.state_dict().items()
            }
        self.record.history.append(result)

    def learn(self, epoch: int) -> Tensor:
        """Gives the summed loss. All that is random is drawn and sent first, so no step waits for the device."""
        # Each epoch has its own seed, so a resumed job needs no saved random state.
        seed = derived_seed(self.job.seed, epoch)
        torch.manual_seed(seed)
        random, classes = np.random.default_rng(seed), np.array(self.job.training.classes)
        batches = draw_batches(self.job.training.classes, self.settings, random)
        truths = all_sent_to(self.device, [classes[rows] for rows in batches])
        changes = all_sent_to(self.device, [draw_changes(self._augmentation, len(rows), random) for rows in batches])
        if self._front:
            flips = len(self._stored_flips)
            batches = [rows + len(classes) * random.integers(flips, size=len(rows)) for rows in batches]
        steps, total = self.settings.epochs * len(batches), torch.zeros((), device=self.device)
        self.network.train()
        averaged = _changing(self.kept), _changing(self.network)
        inputs = zip(self.training.stream(batches), changes, truths, strict=True)
        for step, batch in enumerate(inputs, start=(epoch - 1) * len(batches)):
            total.add_((self._replayed or self._gradients)(*batch), alpha=len(batch[0]))
            self.optimiser.step(learning_rate(self.settings, step, steps))
            if self.settings.averaging:
                share = 1 / max(1, min(step + 1, self.settings.averaging * steps))
                get_ema_multi_avg_fn(1 - share)(*averaged, None)
        return total

    def _gradients(self, inputs: Tensor, changes: Tensor, truth: Tensor) -> Tensor:
        loss = loss_of(self._logits(self.network, augment(inputs, self._augmentation, changes)), truth)
        loss.backward()
        return loss.detach()

    def _weights_are_finite(self) -> bool:
        return bool(torch.stack([one.detach().sum() for one in self.network.parameters()]).isfinite().all())

    def save_checkpoint(self) -> None:
        state = {part: getattr(self, part).state_dict() for part in ("network", "kept", "optimiser")}
        torch.save({**state, "record": vars(self.record)}, content := io.BytesIO())
        write_bytes(self._checkpoint, content.getbuffer())  # torch would hide a full disk behind an error of its own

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
        write_bytes(self.job.weights, safetensors.torch.save(self.record.best_weights))
        self.kept.load_state_dict(self.record.best_weights)
        scores, machine = self._final_scores(), describe_machine(self.device, self.settings)
        history = pd.DataFrame(self.record.history)
        self.job.finish(Outcome(history, self.record.best_epoch, scores, machine, file_digest(self.job.weights)))
        self._checkpoint.unlink(missing_ok=True)

    def _final_scores(self) -> np.ndarray:
        """In float32, as in use, because thresholds are chosen on these."""
        front, size = self._front, self.settings.batch_size
        model = Ensemble([self.kept], self.job.recipe, front.depth if front else 0)
        if front is None:
            return score(model, self.validation.in_order(size))[:, 0]
        views = [StoredOutputs(front, self.job.validation.samples, [axes]).in_order(size) for axes in model.flips]
        return score(model.from_shared, zip(*views, strict=True))[:, 0]


def _changing(network: Classifier) -> list[Tensor]:
    learning = [one for one in network.parameters() if one.requires_grad]
    return learning + [one for one in network.buffers() if one.is_floating_point()]


def _merit(epoch: dict[str, float]) -> tuple[float, float]:
    return epoch["validation_auc"], -epoch["validation_loss"]
