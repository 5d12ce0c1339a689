"""A study's cells: one run for each choice of its axes' values and each seed."""

from collections.abc import Mapping, Sequence
from itertools import product

from hydrofleet.config.recipe import as_overrides, with_settings
from hydrofleet.config.settings import Recipe, Settings
from hydrofleet.errors import UserError
from hydrofleet.studies.catalogue import PAPER_SETTINGS, PAPER_SPLITS, STUDIES, Axis, Changes, Study


class Cell(Settings):
    values: dict[str, str]  # by axis
    seed: int
    overrides: list[str]

    @property
    def title(self) -> str:
        return f"{' '.join(self.values.values())} seed {self.seed}"


def find_study(name: str) -> Study:
    if name.lower() not in STUDIES:
        raise UserError(f"No study {name!r}. Choose from {', '.join(STUDIES)}.")
    return STUDIES[name.lower()]


def base_of(study: Study) -> list[str]:
    return as_overrides({**PAPER_SETTINGS, **study.base} if study.of_the_paper else study.base)


def axes_of(study: Study) -> dict[str, Axis]:
    return {**study.axes, **({"split": PAPER_SPLITS} if study.of_the_paper else {})}


def narrow(axes: Mapping[str, Axis], only: Sequence[str]) -> dict[str, Axis]:
    """Restrict each axis that `only` names, as AXIS=VALUE,VALUE, to those values."""
    chosen: dict[str, dict[str, Changes]] = {}
    for text in only:
        name, _, values = "".join(text.lower().split()).partition("=")
        if name not in axes:
            raise UserError(f"--only takes AXIS=VALUE,VALUE. This study has {', '.join(axes)}.")
        for value in values.split(","):
            keys = [key for key in (value, f"{value}%", f"{name}-{value}") if key in axes[name]]
            if not keys:
                raise UserError(f"No {name} {value!r}. Choose from {', '.join(axes[name])}.")
            chosen.setdefault(name, {})[keys[0]] = axes[name][keys[0]]
    return {**axes, **chosen}


def expand(
    axes: Mapping[str, Axis], recipe: Recipe, *, seeds: int, has_sonar: bool
) -> tuple[list[Cell], list[str]]:
    """Returns the cells that can run, and notes on why the others cannot."""
    cells, reasons = [], set()
    for seed, choice in product(range(seeds), product(*axes.values())):
        values = dict(zip(axes, choice, strict=True))
        changes = dict(item for axis in axes for item in axes[axis][values[axis]].items())
        changes["seed"] = (recipe.seed + seed) % 2**32
        try:
            if changes.get("start.weights") == "sonar" and not has_sonar:
                raise UserError("Starting from sonar images needs --sonar.")
            with_settings(recipe, changes)
        except UserError as error:
            reasons.add(str(error))
            continue
        cells.append(Cell(values=values, seed=changes["seed"], overrides=as_overrides(changes)))
    if not cells:
        raise UserError(f"No run of this study is possible. {min(reasons)}")
    return cells, [f"Some runs are left out. {reason}" for reason in sorted(reasons)]
