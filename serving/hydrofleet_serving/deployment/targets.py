"""The two ways in which a version reaches a USV: shore pushes it, or the USV pulls it."""

from collections.abc import Sequence
from contextlib import suppress

from hydrofleet.errors import UserError
from hydrofleet.fleet.members import Member
from hydrofleet.util.progress import log
from hydrofleet_serving.deployment.channel import Channel
from hydrofleet_serving.deployment.manifests import Manifest, Release
from hydrofleet_serving.deployment.usv_cluster import OutOfRange, UsvCluster

READY, PENDING = "ready", "pending"
_MAX_RESTARTS = 2
_GRACE_SECONDS = 120  # a USV does not report while it fetches a model


class RolloutFailed(UserError):
    """A USV that is in range did not become ready with the new version."""


class PushTarget:
    """A USV whose InferenceService is changed through its cluster's API server."""

    def __init__(self, usv: Member, release: Release) -> None:
        self.usv, self.cluster, self.manifests = usv, UsvCluster(usv), release.manifests(usv)
        self.earlier: Manifest | None = None
        self.earlier_crashes: dict[str, tuple[int, str]] = {}
        self.version, self.applied = release.version, False

    def in_range(self) -> bool:
        try:
            return self.cluster.in_range()
        except OutOfRange:
            return False

    def start(self) -> None:
        with suppress(OutOfRange):
            self.earlier = self.cluster.last_ready()
            self.earlier_crashes = self.cluster.crashes(self.manifests[-1])
            self.cluster.apply(self.manifests)
            self.applied = True

    def state(self) -> str | None:
        """`READY` or `PENDING`, or None while the USV is still switching."""
        service = self.manifests[-1]
        with suppress(OutOfRange):
            if self.applied and not self.cluster.is_live(service):
                raise UserError(f"Another deployment has changed {self.usv.name} meanwhile.")
            if self.applied and self.cluster.in_range():
                if not self.cluster.serves(service):
                    self._require_no_crash_loop()
                    return None
                self.cluster.save_last_ready(service)
                return READY
        return PENDING

    def down(self) -> PushTarget | None:
        """Of a USV that has not settled, the endpoint that serves nothing meanwhile."""
        return self

    def undo(self) -> None:
        try:
            if self.applied and self.earlier and self.cluster.is_live(self.manifests[-1]):
                self.cluster.apply([self.earlier])
                self.cluster.save_last_ready(self.earlier)
        except OutOfRange, UserError:
            log.info("%s could not be put back. Deploy again when it is up", self.usv.name)

    def _require_no_crash_loop(self) -> None:
        """The USV serves nothing meanwhile, so this does not wait for the timeout."""
        for pod, (restarts, log_end) in self.cluster.crashes(self.manifests[-1]).items():
            if restarts - self.earlier_crashes.get(pod, (0, ""))[0] >= _MAX_RESTARTS:
                cause = log_end.strip().rpartition("\n")[2][:300] or "See its pod's log."
                raise RolloutFailed(
                    f"Version {self.version} does not start on {self.usv.name}. "
                    f"{what_follows([self])} {cause}"
                )


def what_follows(failed: Sequence[PushTarget]) -> str:
    if any(target.earlier for target in failed):
        return "The earlier version is put back."
    return "There was no earlier version."


class PullTarget:
    """A USV that follows the announcement. If its cluster answers, its endpoint is installed."""

    def __init__(self, usv: Member, release: Release, channel: Channel, announcement: str) -> None:
        self.usv, self.version = usv, release.version
        self.channel, self.announcement = channel, announcement
        self.installer = PushTarget(usv, release) if usv.context else None

    def in_range(self) -> bool:
        if self.channel.overdue_seconds(self.usv.name) < _GRACE_SECONDS:
            return True
        return bool(self.installer and self.installer.in_range())

    def start(self) -> None:
        if self.installer:
            self.installer.start()

    def state(self) -> str | None:
        installing = self.installer and not self.installer.state()
        report = self.channel.report(self.usv.name)
        if report and report.announcement == self.announcement:
            if report.state == "failed":
                kept = f"version {report.serving}" if report.serving else "no model"
                raise RolloutFailed(
                    f"{self.usv.name} refused version {self.version}, and has {kept}. "
                    f"{report.reason}"
                )
            if report.state == "ready":
                return None if installing else READY
        return None if self.in_range() else PENDING

    def down(self) -> PushTarget | None:
        """A USV serves its old model while it fetches, unless its endpoint is being installed."""
        return self.installer if self.installer and not self.installer.state() else None

    def undo(self) -> None:
        if self.installer:
            self.installer.undo()
