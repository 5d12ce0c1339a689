"""Rolling a version out to one canary and then to the rest, and undoing that if any USV fails."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress

from hydrofleet.errors import Damaged, UserError
from hydrofleet.storage.s3 import S3Path
from hydrofleet.util.progress import log
from hydrofleet_serving.deployment.channel import Announcement, Channel
from hydrofleet_serving.deployment.manifests import Release
from hydrofleet_serving.deployment.targets import (
    PENDING,
    READY,
    PullTarget,
    PushTarget,
    RolloutFailed,
    what_follows,
)

_POLL_SECONDS = 1

type Target = PushTarget | PullTarget


def roll_out(release: Release, *, timeout: float) -> dict[str, str]:
    """Return each USV's state. USVs out of range get nothing until a canary is ready."""
    rollout = _Rollout(release, timeout)
    try:
        rollout.run()
    except BaseException:
        rollout.undo()
        raise
    return {name: rollout.states.get(name, PENDING) for name in release.fleet.names}


class _Rollout:
    def __init__(self, release: Release, timeout: float) -> None:
        self.release, self.timeout = release, timeout
        self.channel, self.id = Channel.of(S3Path.parse(release.store)), secrets.token_hex(8)
        self.targets: list[Target] = [
            PullTarget(usv, release, self.channel, self.id)
            if usv.pulls
            else PushTarget(usv, release)
            for usv in release.fleet.usvs
        ]
        self.pulling = [usv.name for usv in release.fleet.usvs if usv.pulls]
        self.earlier: Announcement | None = None
        with suppress(Damaged):  # this deployment replaces it
            self.earlier = self.channel.announcement() if self.pulling else None
        self.announced = False
        self.states: dict[str, str] = {}

    def run(self) -> None:
        # A USV that pulls may take long to answer, so it is the canary only if no other can be.
        in_range = [target for target in self.targets if target.in_range()]
        for canary in sorted(in_range, key=lambda target: target.usv.pulls):
            name = canary.usv.name
            if canary.usv.pulls:
                self._announce(canary=name)
            self._update([canary])
            if self.states[name] == READY:
                self._announce(canary=None)
                self._update([rest for rest in self.targets if rest.usv.name not in self.states])
                return
            if canary.usv.pulls:  # the others that pull will follow when it reports ready
                break
        else:
            # The USV that reported last is the likeliest to report next.
            self._announce(canary=min(self.pulling, key=self.channel.overdue_seconds, default=None))
        for target in self.targets:
            if isinstance(target, PushTarget):
                target.undo()

    def undo(self) -> None:
        for target in self.targets:
            target.undo()
        if self.announced and not self._overtaken():
            self.channel.announce(self.earlier)

    def _announce(self, *, canary: str | None) -> None:
        if self.pulling:
            self._require_not_overtaken()
            announcement = Announcement(
                id=self.id,
                version=self.release.version,
                address=self.release.address,
                fleet_file=self.release.fleet_file() if self.release.fuses else None,
                canary=canary,
            )
            self.channel.announce(announcement)
            self.announced = True

    def _overtaken(self) -> bool:
        return self.announced and getattr(self.channel.announcement(), "id", "") != self.id

    def _require_not_overtaken(self) -> None:
        if self._overtaken():
            raise UserError("Another deployment has announced a version meanwhile.")

    def _update(self, targets: Sequence[Target]) -> None:
        for target in targets:
            target.start()
        deadline = time.monotonic() + self.timeout
        while targets := [target for target in targets if not self._settled(target)]:
            self._require_not_overtaken()
            if time.monotonic() > deadline:
                self._time_out(targets)
                break
            time.sleep(_POLL_SECONDS)

    def _time_out(self, targets: Sequence[Target]) -> None:
        if late := [endpoint for target in targets if (endpoint := target.down())]:
            raise RolloutFailed(
                f"Version {self.release.version} was not ready on "
                f"{', '.join(target.usv.name for target in late)} within {self.timeout:g} s. "
                f"{what_follows(late)} See its pod's log."
            )
        for target in targets:
            self._set_state(target, PENDING)

    def _settled(self, target: Target) -> bool:
        if state := target.state():
            self._set_state(target, state)
        return bool(state)

    def _set_state(self, target: Target, state: str) -> None:
        self.states[target.usv.name] = state
        log.info("%s is %s with version %d", target.usv.name, state, self.release.version)
