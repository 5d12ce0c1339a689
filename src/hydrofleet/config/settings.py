"""Every setting of a run, with its default. docs/reference/settings.md explains each.

This module imports nothing heavy, so that a mistake is refused at once.
"""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hydrofleet.config.clip import BANDS, FRAMES, RATE, SECONDS
from hydrofleet.config.modality import AUDIO, IMAGES, Modality
from hydrofleet.util.plugins import plugin_names

MAX_USVS = 256
HUB_FILE = "model.safetensors"  # the file of pretrained weights in `start.folder`
DART_SETTINGS = "resnext", "cbam", "stem", "widths", "groups", "depth", "heads", "mlp_ratio"
# The backbones that are not timm's, with the settings that shape each.
BACKBONE_SETTINGS: dict[str, tuple[str, ...]] = {
    name.replace("-", "_"): ("widths",) if name == "compact" else DART_SETTINGS  # as timm spells
    for name in plugin_names("models.backbones")
}

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Positive = Annotated[float, Field(gt=0)]
Decibels = Annotated[float, Field(ge=-60, le=60)]
BackboneName = Annotated[str, Field(pattern=r"^[a-z0-9_.]+$")]
StageName = Literal["self-supervised", "supervised", "semi-supervised", "self-distillation"]
FrontEndKind = Literal["trifusion", "cqt", "mfcc", "fbank", "mfcc-deltas", "log-mel", "image"]
Stages = Annotated[tuple[StageName, ...], Field(min_length=1, max_length=8)]
Text = Annotated[str, Field(coerce_numbers_to_str=True)]  # YAML reads the name 3 as a number.
if TYPE_CHECKING:
    LayoutName = str
    LossName = str
else:
    LayoutName = Literal["auto", *plugin_names("data.layouts")]
    LossName = Literal[*plugin_names("training.losses")]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True
    )


class FrontEnd(Settings):
    kind: FrontEndKind = "trifusion"
    cqt_fmin: Annotated[float, Field(ge=4, le=39)] = 32.70319566257483
    wavelet: Literal["db2", "db4", "db8", "sym4", "sym8"] = "db4"
    wavelet_levels: Annotated[int, Field(ge=3, le=6)] = 5
    # Ingest sets these limits if the classes' recordings differ in bandwidth.
    min_hz: Annotated[int, Field(ge=1, le=5_000)] | None = None
    max_hz: Annotated[int, Field(ge=100, le=RATE // 2)] | None = None
    pixels: Annotated[int, Field(ge=32, le=1_024)] | None = None  # Ingest sets it for images.

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        if self.min_hz and self.max_hz and self.min_hz >= self.max_hz:
            raise ValueError("min_hz must be below max_hz")
        return self

    @property
    def band(self) -> dict[str, int | None]:
        return {"min_hz": self.min_hz, "max_hz": self.max_hz}

    @property
    def modality(self) -> Modality:
        return IMAGES if self.kind == "image" else AUDIO

    @property
    def channels(self) -> int:
        return 3 if self.kind in ("trifusion", "mfcc-deltas", "image") else 1

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of a clip's feature maps."""
        if self.kind == "image" and self.pixels:
            return self.pixels, self.pixels
        return BANDS, FRAMES


class NoiseSettings(Settings):
    kind: Literal["white", "pink", "impulsive", "sea"] = "white"
    folder: str | None = None
    train_snr: Decibels | None = None
    test_snr: Decibels | None = None

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.kind == "sea" and not self.folder:
            raise ValueError("sea noise needs noise.folder, a folder of recordings")
        return self


class DataSettings(Settings):
    layout: LayoutName = "auto"
    channel: Count = 1
    classes: tuple[Text, ...] = ()
    max_unreadable: Share = 0.25
    shipsear_classes: Literal[5, 12] = 5
    dates: Literal["day-first", "month-first"] | None = None
    review: str | None = None
    zone: str | list[str] | None = None


class EventSettings(Settings):
    tracks: str | None = None
    clock_tolerance: Annotated[float, Field(ge=0, le=60)] = 1
    hearing_km: Positive = 10

    @property
    def slack_seconds(self) -> float:
        """USVs cut their clips independently, so two matching clips can be half a clip apart."""
        return SECONDS / 2 + self.clock_tolerance


class SplitSettings(Settings):
    by: Literal["vessel", "recording", "clip"] = "vessel"
    val: Annotated[float, Field(gt=0, le=0.45)] = 0.2
    test: Annotated[float, Field(gt=0, le=0.45)] = 0.2
    block_minutes: Positive = 60
    train_list: str | None = None
    val_list: str | None = None
    test_list: str | None = None
    table: str | None = None
    column: str = "split"
    fold: Text | None = None
    folds: Annotated[int, Field(ge=2, le=100)] = 5

    @model_validator(mode="after")
    def _check_folds(self) -> Self:
        if self.fold is not None and self.by == "clip":
            raise ValueError("folds keep recordings whole, so they cannot be split by clip")
        return self


class Architecture(Settings):
    backbone: BackboneName = "dart"
    head: Literal["linear", "broad"] = "linear"
    landmarks: Annotated[int, Field(ge=1, le=8_192)] = 2_048
    resnext: bool = True
    cbam: bool = True
    stem: Count = 32
    widths: tuple[Count, Count, Count, Count] = (32, 64, 128, 256)
    groups: Count = 2
    depth: Annotated[int, Field(ge=0)] = 1
    heads: Count = 4
    mlp_ratio: Positive = 2
    channel_weights: tuple[Share, Share, Share] = (1 / 3, 1 / 3, 1 / 3)
    undo_dct: bool = True

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if any(width % self.groups for width in (self.stem, *self.widths)):
            raise ValueError(f"stem and widths must be multiples of groups ({self.groups})")
        if self.widths[-1] % self.heads:
            raise ValueError(f"the last width must be a multiple of heads ({self.heads})")
        if not any(self.channel_weights):
            raise ValueError("at least one of channel_weights must be above 0")
        return self

    def of_backbone(self, front_end: FrontEnd) -> dict[str, Any]:
        """The settings that shape the backbone, and the shape of its input."""
        names = {"backbone", *BACKBONE_SETTINGS.get(self.backbone, ())}
        input_shape = {"channels": front_end.channels, "size": front_end.size}
        return self.model_dump(include=names) | input_shape


class StartSettings(Settings):
    weights: Text = "sonar"
    folder: str | None = None

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        names = "random", "sonar", "imagenet", "imagenet+sonar", "champion", "latest"
        if self.weights not in names and not self.weights.isdigit():
            raise ValueError(f"weights must be {', '.join(names)} or a version number")
        return self

    @property
    def imagenet(self) -> bool:
        return "imagenet" in self.weights

    @property
    def sonar(self) -> bool:
        return "sonar" in self.weights

    @property
    def version(self) -> str | None:
        return None if self.imagenet or self.sonar or self.weights == "random" else self.weights


class Schedule(Settings):
    epochs: Count = 100
    min_steps: Count = 1
    max_steps: Count | None = None
    batch: Annotated[int, Field(ge=2)] = 16
    learning_rate: Positive = 4e-4
    weight_decay: Annotated[float, Field(ge=0)] = 0.1

    def steps(self, examples: int) -> int:
        """The optimiser steps in `epochs` passes over `examples`, within the two bounds."""
        steps = max(self.min_steps, -(-self.epochs * examples // self.batch))
        return min(steps, self.max_steps or steps)


class TrainingSettings(Schedule):
    sharing: Literal["shared", "finetune", "own"] = "finetune"
    finetune_share: Annotated[float, Field(gt=0, le=1)] = 0.05
    stages: Stages = ("semi-supervised",)
    stage_share: Annotated[float, Field(gt=0, le=1)] = 0.3
    guard: bool = True
    objective: Literal["mean-teacher", "fixmatch"] = "mean-teacher"
    loss: LossName = "balanced"
    confidence: Share = 0.9
    unlabelled_batch: Annotated[int, Field(ge=0)] = 8
    alpha: Share = 0.1
    beta: Share = 0.1
    temperature: Positive = 20
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.99
    balance: Annotated[float, Field(ge=0, lt=1)] = 0.999
    augment: Annotated[float, Field(ge=0, le=3)] = 1
    sea: bool = False

    @model_validator(mode="after")
    def _check_labels_count(self) -> Self:
        if self.alpha + self.beta >= 1:
            raise ValueError("alpha + beta must be below 1, or the labels count for nothing")
        if not {"supervised", "semi-supervised"} & set(self.stages):
            raise ValueError("stages must include supervised or semi-supervised")
        return self


class BroadSettings(Settings):
    ridge: Annotated[float, Field(ge=0.01)] = 0.2
    picture_weight: Annotated[float, Field(ge=0, le=10)] = 0.4
    locality: Annotated[float, Field(gt=0, le=10)] = 1.4
    rounds: Annotated[int, Field(ge=1, le=100)] = 8
    temperature: Annotated[float, Field(ge=0.01)] = 0.25
    alignment: Share = 0.7
    max_clips: Annotated[int, Field(ge=500)] | None = None


class UnknownSettings(Settings):
    keep: Annotated[float, Field(ge=0.5, le=1)] = 0.95


class FusionSettings(Settings):
    method: Literal["relay", "consensus"] = "relay"
    graph: Literal["ring", "line", "star", "complete"] = "ring"
    rounds: Annotated[int, Field(ge=0, le=100_000)] = 70
    step: Annotated[float, Field(gt=0, lt=1)] = 0.5
    width: Annotated[int, Field(ge=1, le=1_024)] = 64
    nodes: Annotated[int, Field(ge=0, le=8_192)] = 1_024
    ridge: Annotated[float, Field(ge=1e-6)] = 0.2
    augment: Annotated[float, Field(ge=0, le=3)] = 1
    passes: Count = 2
    max_samples: Annotated[int, Field(ge=200)] = 30_000


class FleetSettings(Settings):
    file: str | None = None
    channels: bool = False


class PromotionSettings(Settings):
    significance: Annotated[float, Field(ge=0.001, le=0.2)] = 0.05
    margin: Share = 0.02
    class_margin: Share = 0.1
    usv_margin: Share = 0.03


class SearchRange(Settings):
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 where log is true")
        return self


class TuningSettings(Settings):
    trials: Annotated[int, Field(ge=1, le=10_000)] = 20
    space: dict[str, SearchRange | Annotated[list[Any], Field(min_length=1)]] = {}


class Recipe(Settings):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    label_ratio: Annotated[float, Field(gt=0, le=1)] = 1
    labels_per_class: Annotated[int, Field(ge=2)] | None = None
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 30
    clips_per_task: Count = 20_000
    processes: Annotated[int, Field(ge=1, le=16)] | None = None
    data: DataSettings = DataSettings()
    events: EventSettings = EventSettings()
    split: SplitSettings = SplitSettings()
    front_end: FrontEnd = FrontEnd()
    noise: NoiseSettings = NoiseSettings()
    model: Architecture = Architecture()
    start: StartSettings = StartSettings()
    pretrain: Schedule = Schedule()
    train: TrainingSettings = TrainingSettings()
    broad: BroadSettings = BroadSettings()
    unknown: UnknownSettings = UnknownSettings()
    fleet: FleetSettings = FleetSettings()
    fusion: FusionSettings = FusionSettings()
    promote: PromotionSettings = PromotionSettings()
    tune: TuningSettings = TuningSettings()

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.start.imagenet and self.model.backbone in BACKBONE_SETTINGS:
            raise ValueError(
                f"{self.model.backbone} has no ImageNet weights. "
                "Set start.weights to sonar or random"
            )
        if self.labels_per_class and self.label_ratio < 1:
            raise ValueError("set label_ratio or labels_per_class, not both")
        return self
