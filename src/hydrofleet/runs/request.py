"""What a user asks of a pipeline."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from hydrofleet.config.recipe import as_overrides, load_recipe
from hydrofleet.config.settings import Recipe, Settings
from hydrofleet.storage.locations import locate
from hydrofleet.storage.store import open_store


class Request(Settings):
    data: str
    sonar: str
    recipe: str
    overrides: list[str]
    usvs: int
    home: str
    bucket: str
    fleet: str = ""

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Build a request from a component's arguments. The environment names the store."""
        store = open_store()
        fields = {**values, "home": str(store.home), "bucket": store.bucket}
        return cls.model_validate({name: fields[name] for name in cls.model_fields})

    @property
    def title(self) -> str:
        data = locate(self.data)
        name = data.parent.name if data.stem.lower() == "manifest" else data.stem
        return f"{Path(self.recipe).stem} on {name[:100]}"

    def with_overrides(self, overrides: list[str]) -> Self:
        return self.model_copy(update={"overrides": overrides})

    def load_recipe(self) -> Recipe:
        fleet = {"fleet.file": self.fleet} if self.fleet else {}
        return load_recipe(self.recipe, [*self.overrides, *as_overrides(fleet)])
