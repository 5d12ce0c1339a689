"""The release channel: objects in the store through which shore and the USVs that pull converse.

Shore publishes one announcement for the whole fleet. Each USV writes only its own report.
"""

import math
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, ValidationError

from hydrofleet.errors import Damaged, StorageError
from hydrofleet.storage.s3 import S3Path
from hydrofleet_serving.deployment import names

_MAX_BYTES = 1 << 20


class Announcement(BaseModel, frozen=True):
    """The version that the USVs should run."""

    id: str  # new for each deployment, so that a report tells which one it answers
    version: int
    address: str  # of the bundle
    fleet_file: str | None  # the text of the link's fleet file, if the model fuses
    canary: str | None = None  # the USV that must report ready before the others switch

    def same_model(self, other: Self) -> bool:
        return (self.version, self.address, self.fleet_file) == (
            other.version,
            other.address,
            other.fleet_file,
        )


class Report(BaseModel, frozen=True):
    """What a USV made of the latest announcement that it saw."""

    announcement: str
    state: Literal["waiting", "ready", "failed"]
    serving: int | None  # the version in use
    reason: str = ""
    next_seconds: float  # until it reports again, if it has a link


@dataclass(frozen=True)
class Channel:
    prefix: S3Path

    @classmethod
    def of(cls, store: S3Path) -> Self:
        return cls(store / "releases")

    @property
    def announcement_path(self) -> S3Path:
        return self.prefix / "announcement.json"

    def report_path(self, usv: str) -> S3Path:
        return self.prefix / "reports" / names.slug(usv) / "report.json"

    def announcement(self) -> Announcement | None:
        # This lists, as S3 answers "forbidden" for a missing key unless the whole bucket is open.
        for path in self.prefix.objects(deep=False):
            if path == self.announcement_path:
                try:
                    return Announcement.model_validate_json(path.read_latest(_MAX_BYTES))
                except ValidationError:
                    raise Damaged(path) from None
        return None

    def announce(self, announcement: Announcement | None) -> None:
        if announcement:
            self.announcement_path.write_bytes(announcement.model_dump_json().encode())
        else:
            self.announcement_path.unlink()

    def report(self, usv: str) -> Report | None:
        try:
            return Report.model_validate_json(self.report_path(usv).read_latest(_MAX_BYTES))
        except StorageError, ValidationError:  # as if the USV were silent
            return None

    def canary_allows(self, usv: str, announcement: Announcement) -> bool:
        if not announcement.canary or names.slug(announcement.canary) == names.slug(usv):
            return True
        report = self.report(announcement.canary)
        return bool(report and (report.state, report.serving) == ("ready", announcement.version))

    def overdue_seconds(self, usv: str) -> float:
        """How long the USV's next report is overdue, which is negative if it is not."""
        report = self.report(usv)
        return self.report_path(usv).age_seconds() - report.next_seconds if report else math.inf

    def send(self, usv: str, report: Report) -> None:
        self.report_path(usv).write_bytes(report.model_dump_json().encode())
