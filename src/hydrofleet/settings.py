"""Every setting of a run, with its default. Light to import, so mistakes are refused at once."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

BANDS = 128
FRAMES = 216
HOP = 512

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class FrontEnd(Settings):
    cqt_fmin: Annotated[float, Field(ge=4, le=39)] = 32.70319566257483
    wavelet: Literal["db2", "db4", "db8", "sym4", "sym8"] = "db4"
    wavelet_levels: Annotated[int, Field(ge=3, le=6)] = 5


class Data(Settings):
    layout: Literal["auto", "folders", "deepship", "shipsear"] = "auto"
    channel: Count = 1
    max_unreadable: Share = 0.25
    shipsear_classes: Literal[5, 12] = 5
    dates: Literal["day-first", "month-first"] | None = None


class Events(Settings):
    tracks: str | None = None
    clock_tolerance: Annotated[float, Field(ge=0, le=60)] = 1
    hearing_km: Positive = 10


class Split(Settings):
    by: Literal["vessel", "recording", "clip"] = "vessel"
    val: Annotated[float, Field(gt=0, le=0.45)] = 0.2
    test: Annotated[float, Field(gt=0, le=0.45)] = 0.2
    block_minutes: Positive = 60
    train_list: str | None = None
    val_list: str | None = None
    test_list: str | None = None
    table: str | None = None
    column: str = "split"


class Architecture(Settings):
    stem: Count = 32
    widths: tuple[Count, Count, Count, Count] = (32, 64, 128, 256)
    groups: Count = 2
    depth: Annotated[int, Field(ge=0)] = 1
    heads: Count = 4
    mlp_ratio: Positive = 2
    channel_weights: tuple[Share, Share, Share] = (1 / 3, 1 / 3, 1 / 3)
    undo_dct: bool = True

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if any(width % self.groups for width in (self.stem, *self.widths)):
            raise ValueError(f"stem and widths must be multiples of groups ({self.groups})")
        if self.widths[-1] % self.heads:
            raise ValueError(f"the last width must be a multiple of heads ({self.heads})")
        if not any(self.channel_weights):
            raise ValueError("at least one of channel_weights must be above 0")
        return self


class Schedule(Settings):
    epochs: Count = 100
    min_steps: Count = 1
    max_steps: Count | None = None
    batch: Annotated[int, Field(ge=2)] = 16
    learning_rate: Positive = 4e-4
    weight_decay: Annotated[float, Field(ge=0)] = 0.1

    def steps(self, examples: int) -> int:
        """The number of updates that `epochs` passes over `examples` take, within the bounds."""
        steps = max(self.min_steps, -(-self.epochs * examples // self.batch))
        return min(steps, self.max_steps or steps)


class Training(Schedule):
    sharing: Literal["shared", "finetune", "own"] = "finetune"
    finetune_share: Annotated[float, Field(gt=0, le=1)] = 0.05
    unlabelled_batch: Annotated[int, Field(ge=0)] = 8
    alpha: Share = 0.1
    beta: Share = 0.1
    temperature: Positive = 20
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.99
    balance: Annotated[float, Field(ge=0, lt=1)] = 0.999
    augment: Annotated[float, Field(ge=0, le=3)] = 1

    @model_validator(mode="after")
    def _leaves_room_for_labels(self) -> Self:
        if self.alpha + self.beta >= 1:
            raise ValueError("alpha + beta must be below 1, or the labels count for nothing")
        return self


class Fusion(Settings):
    graph: Literal["ring", "line", "star", "complete"] = "ring"
    rounds: Annotated[int, Field(ge=0)] = 70
    step: Annotated[float, Field(gt=0, lt=1)] = 0.5
    feature_nodes: Count = 128
    enhancement_nodes: Count = 256
    ridge: Positive = 0.1
    augment: Annotated[float, Field(ge=0, le=3)] = 1
    passes: Count = 2
    max_samples: Count = 30_000


class Promotion(Settings):
    significance: Annotated[float, Field(ge=0.001, le=0.2)] = 0.05


class Recipe(Settings):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    label_ratio: Annotated[float, Field(gt=0, le=1)] = 1
    data: Data = Data()
    events: Events = Events()
    split: Split = Split()
    front_end: FrontEnd = FrontEnd()
    model: Architecture = Architecture()
    pretrain: Schedule = Schedule()
    train: Training = Training()
    fusion: Fusion = Fusion()
    promote: Promotion = Promotion()
