"""What the fleet file may say."""

import re
from ipaddress import ip_address
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, PlainValidator, field_validator, model_validator

from hydrofleet.config.settings import MAX_USVS, BackboneName, Positive, Settings
from hydrofleet.fleet.keys import PublicKey
from hydrofleet.util.names import is_blank, normalise_name, tidy_name

PORT = 7447
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=360)]
DeadlineMs = Annotated[float, Field(ge=10, le=60_000)]


def parse_address(text: Any) -> str:
    """HOST or HOST:PORT, as HOST:PORT. Nothing else in it may reach Zenoh."""
    try:
        if not re.fullmatch(r"([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d+)?", text, re.ASCII):
            raise ValueError
        parts = urlsplit(f"//{text}")
        host = "127.0.0.1" if parts.hostname == "localhost" else str(parts.hostname)
        port = parts.port
        if port == 0 or (re.fullmatch(r"[\d.]+|.*:.*", host) and ip_address(host).is_multicast):
            raise ValueError
    except (ValueError, TypeError):
        raise ValueError(f"write one host and its port, as in 10.0.0.1:{PORT}") from None
    return f"{f'[{host}]' if ':' in host else host}:{port or PORT}"


def _as_timm_spells(backbone: Any) -> Any:
    return re.sub(r"[ -]", "", backbone.lower()) if isinstance(backbone, str) else backbone


class _Typed(Settings):
    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, values: Any) -> Any:
        """Keys in any letter case, and no value where a line was left empty."""
        if not isinstance(values, dict):
            raise ValueError(
                f"it takes 'key: value' lines, with the keys {', '.join(cls.model_fields)}"
            )
        given = {
            normalise_name(str(key)): own
            for key, own in values.items()
            if own not in ("", "~", "null")
        }
        for key in given.keys() - cls.model_fields.keys():
            raise ValueError(f"{key!r} is not known. Use {', '.join(cls.model_fields)}")
        return given


class Member(_Typed):
    name: Annotated[str, Field(max_length=100)]
    backbone: Annotated[BackboneName, BeforeValidator(_as_timm_spells)] | None = None
    data: str | None = None
    key: Annotated[PublicKey, PlainValidator(lambda own: PublicKey.parse(str(own)))] | None = None
    address: Annotated[str, PlainValidator(parse_address)] | None = None
    context: str | None = None  # of the kubeconfig, for a USV that is a cluster of its own
    position: tuple[Latitude, Longitude] | None = None

    @field_validator("name")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if is_blank(name):
            raise ValueError("that stands for no name in a manifest, so choose another")
        return tidy_name(name)

    @field_validator("position", mode="before")
    @classmethod
    def _with_or_without_brackets(cls, given: Any) -> Any:
        pair = re.split(r"[\s,;]+", given.strip()) if isinstance(given, str) else given
        if pair is not None and (not isinstance(pair, list) or len(pair) != 2):
            raise ValueError("write latitude and longitude in degrees, as in [49.05, -123.4]")
        return pair


class Contents(_Typed):
    usvs: Annotated[list[Member], Field(min_length=1, max_length=MAX_USVS)]
    links: Any = None
    radio_range_km: Positive | None = None
    hearing_km: Positive | None = None
    deadline_ms: DeadlineMs = 1_000
    patience_s: Annotated[float, Field(ge=0, le=60)] = 5

    @field_validator("usvs", mode="before")
    @classmethod
    def _listed_or_by_name(cls, given: Any) -> Any:
        if isinstance(given, dict):
            if not all(isinstance(own or {}, dict) for own in given.values()):
                raise ValueError("begin each USV with a dash, as in '- name: usv-1'")
            return [{"name": name, **(own or {})} for name, own in given.items()]
        if isinstance(given, list):
            return [{"name": own} if isinstance(own, str) else own for own in given]
        return given

    @model_validator(mode="after")
    def _all_differ(self) -> Self:
        for field in ("name", "key", "data", "address"):
            first: dict[str, str] = {}
            for usv in self.usvs:
                value = (
                    normalise_name(usv.name) if field == "name" else str(getattr(usv, field) or "")
                )
                if value and value in first:
                    raise ValueError(f"{first[value]} and {usv.name} have the same {field}")
                first[value] = usv.name
        return self
