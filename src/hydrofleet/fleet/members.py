"""The schema of the fleet file."""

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
    """Normalise HOST or HOST:PORT to HOST:PORT. Zenoh would read anything more as options."""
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


def _timm_spelling(backbone: Any) -> Any:
    return re.sub(r"[ -]", "", backbone.lower()) if isinstance(backbone, str) else backbone


class _HandWritten(Settings):
    @model_validator(mode="before")
    @classmethod
    def _normalise_keys(cls, values: Any) -> Any:
        """Accept keys in any letter case, and treat an empty value as missing."""
        if not isinstance(values, dict):
            raise ValueError(
                f"it takes 'key: value' lines, with the keys {', '.join(cls.model_fields)}"
            )
        present = {key: value for key, value in values.items() if value not in ("", "~", "null")}
        fields = {normalise_name(str(key)): value for key, value in present.items()}
        if unknown := fields.keys() - cls.model_fields.keys():
            raise ValueError(f"{min(unknown)!r} is not known. Use {', '.join(cls.model_fields)}")
        return fields


class Member(_HandWritten):
    name: Annotated[str, Field(max_length=100)]
    backbone: Annotated[BackboneName, BeforeValidator(_timm_spelling)] | None = None
    data: str | None = None
    key: Annotated[PublicKey, PlainValidator(lambda key: PublicKey.parse(str(key)))] | None = None
    address: Annotated[str, PlainValidator(parse_address)] | None = None
    context: str | None = None  # the kubeconfig context, if the USV is a separate cluster
    node: Annotated[str, Field(pattern=r"^[\w.-]+$", max_length=63)] | None = None
    pull: bool = False
    position: tuple[Latitude, Longitude] | None = None

    @property
    def pulls(self) -> bool:
        """Whether the USV fetches each new version by itself, as shore cannot reach its cluster."""
        return self.pull or bool(self.context)

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if is_blank(name):
            raise ValueError("a manifest would read this name as blank, so choose another")
        return tidy_name(name)

    @field_validator("position", mode="before")
    @classmethod
    def _parse_position(cls, position: Any) -> Any:
        pair = re.split(r"[\s,;]+", position.strip()) if isinstance(position, str) else position
        if pair is not None and (not isinstance(pair, list) or len(pair) != 2):
            raise ValueError("write latitude and longitude in degrees, as in [49.05, -123.4]")
        return pair


class FleetDocument(_HandWritten):
    usvs: Annotated[list[Member], Field(min_length=1, max_length=MAX_USVS)]
    links: Any = None
    radio_range_km: Positive | None = None
    hearing_km: Positive | None = None
    deadline_ms: DeadlineMs = 1_000
    patience_s: Annotated[float, Field(ge=0, le=60)] = 5

    @field_validator("usvs", mode="before")
    @classmethod
    def _parse_usvs(cls, usvs: Any) -> Any:
        if isinstance(usvs, dict):
            if not all(isinstance(usv or {}, dict) for usv in usvs.values()):
                raise ValueError("begin each USV with a dash, as in '- name: usv-1'")
            return [{"name": name, **(usv or {})} for name, usv in usvs.items()]
        if isinstance(usvs, list):
            return [{"name": usv} if isinstance(usv, str) else usv for usv in usvs]
        return usvs

    @model_validator(mode="after")
    def _check_unique(self) -> Self:
        for field in ("name", "key", "data", "address"):
            first: dict[Any, str] = {}
            for usv in self.usvs:
                value = normalise_name(usv.name) if field == "name" else getattr(usv, field)
                if value and value in first:
                    raise ValueError(f"{first[value]} and {usv.name} have the same {field}")
                first[value] = usv.name
        return self
