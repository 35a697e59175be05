"""How a network is fitted."""

from typing import Literal

from pydantic import Field

from mammolab.settings.record import Record

Device = Literal["auto", "cpu", "cuda", "mps"]


class Augmentation(Record):
    """Each number is the largest change in either direction; the defaults change nothing."""

    rotation: float = Field(0, ge=0, le=180)
    rescale: float = Field(0, ge=0, le=1)
    shear: float = Field(0, ge=0, le=45)
    shift: float = Field(0, ge=0, le=0.5)
    flips: bool = False
    zoom: float = Field(0, ge=0, le=1)
    contrast: float = Field(0, ge=0, le=3)
    sharpness: float = Field(0, ge=0, le=1)
    noise: float = Field(0, ge=0, le=0.2)


class Training(Record):
    epochs: int = Field(30, ge=1)
    head_epochs: int = Field(0, ge=0)
    patience: int = Field(0, ge=0)
    batch_size: int = Field(16, ge=1)
    optimiser: Literal["adamw", "sgd", "muon"] = "adamw"
    learning_rate: float = Field(3e-4, gt=0)
    weight_decay: float = Field(0.01, ge=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    schedule: Literal["cosine", "step", "constant"] = "cosine"
    warmup: float = Field(0.05, ge=0, lt=1)
    step_iterations: int = Field(2500, ge=1)
    averaging: float = Field(0, ge=0, le=1)
    balance: bool = False
    batch_norm: Literal["learn", "fixed"] = "learn"
    precision: Literal["auto", "float32"] = "auto"
