"""Rolling a version out: one canary, then the rest, and back again if any fails."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from hydrofleet.errors import UserError
from hydrofleet.util.progress import log
from hydrofleet_serving.deployment.manifests import Manifest, Release
from hydrofleet_serving.deployment.usv_cluster import OutOfRange, UsvCluster

READY, PENDING = "ready", "pending"
_POLL_SECONDS = 1


class RolloutFailed(UserError):
    """A USV that is in range did not become ready with the new version."""


def roll_out(release: Release, *, timeout: float) -> dict[str, str]:
    """Each USV's state. Until some USV has proved the version, those out of range get nothing."""
    rollout = _Rollout(release, timeout)
    stations = list(map(UsvCluster, release.fleet.usvs))
    near = [own for own in stations if _in_range(own)]
    try:
        for canary in near:
            rollout.update([canary])
            if READY in rollout.states.values():
                rollout.update([own for own in stations if own.usv.name not in rollout.states])
                break
        else:
            rollout.undo()
    except BaseException:
        rollout.undo()
        raise
    return {name: rollout.states.get(name, PENDING) for name in release.fleet.names}


@dataclass
class _Rollout:
    release: Release
    timeout: float
    states: dict[str, str] = field(default_factory=dict)
    given: dict[UsvCluster, Manifest] = field(default_factory=dict)
    earlier: dict[UsvCluster, Manifest] = field(default_factory=dict)

    def update(self, stations: Sequence[UsvCluster]) -> None:
        waiting = {}
        for station in stations:
            manifests = self.release.manifests(station.usv)
            try:
                if service := station.last_ready():
                    self.earlier[station] = service
                station.apply(manifests)
                waiting[station] = self.given[station] = manifests[-1]
            except OutOfRange:
                self._note(station, PENDING)
        deadline = time.monotonic() + self.timeout
        while waiting := {
            own: service for own, service in waiting.items() if not self._settled(own, service)
        }:
            if time.monotonic() > deadline:
                late = ", ".join(own.usv.name for own in waiting)
                after = (
                    "The earlier version is put back"
                    if self.earlier
                    else "There was no earlier version"
                )
                raise RolloutFailed(
                    f"Version {self.release.version} was not ready on {late} within "
                    f"{self.timeout:g} s. {after}. See its pod's log."
                )
            time.sleep(_POLL_SECONDS)

    def undo(self) -> None:
        for station, service in self.earlier.items():
            try:
                if station in self.given and station.has(self.given[station]):
                    station.apply([service])
                    station.note_ready(service)
            except OutOfRange, UserError:
                log.info("%s could not be put back. Deploy again once it answers", station.usv.name)

    def _settled(self, station: UsvCluster, service: Manifest) -> bool:
        state = PENDING
        with suppress(OutOfRange):
            if not station.has(service):
                raise UserError(f"Another deployment has changed {station.usv.name} meanwhile.")
            if station.in_range():
                if not station.serves(service):
                    return False
                station.note_ready(service)
                state = READY
        self._note(station, state)
        return True

    def _note(self, station: UsvCluster, state: str) -> None:
        self.states[station.usv.name] = state
        log.info("%s is %s with version %d", station.usv.name, state, self.release.version)


def _in_range(station: UsvCluster) -> bool:
    try:
        return station.in_range()
    except OutOfRange:
        return False
