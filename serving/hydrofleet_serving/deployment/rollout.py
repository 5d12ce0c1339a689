"""Rolling a version out to one canary and then to the rest, and undoing that if any USV fails."""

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
    """Return each USV's state. USVs out of range get nothing until a canary is ready."""
    rollout = _Rollout(release, timeout)
    clusters = list(map(UsvCluster, release.fleet.usvs))
    reachable = [cluster for cluster in clusters if _in_range(cluster)]
    try:
        for canary in reachable:
            rollout.update([canary])
            if READY in rollout.states.values():
                rollout.update([rest for rest in clusters if rest.usv.name not in rollout.states])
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
    applied: dict[UsvCluster, Manifest] = field(default_factory=dict)
    earlier: dict[UsvCluster, Manifest] = field(default_factory=dict)

    def update(self, clusters: Sequence[UsvCluster]) -> None:
        waiting = {}
        for cluster in clusters:
            manifests = self.release.manifests(cluster.usv)
            try:
                if service := cluster.last_ready():
                    self.earlier[cluster] = service
                cluster.apply(manifests)
                waiting[cluster] = self.applied[cluster] = manifests[-1]
            except OutOfRange:
                self._set_state(cluster, PENDING)
        deadline = time.monotonic() + self.timeout
        while waiting := {
            cluster: service
            for cluster, service in waiting.items()
            if not self._settled(cluster, service)
        }:
            if time.monotonic() > deadline:
                late = ", ".join(cluster.usv.name for cluster in waiting)
                after = "There was no earlier version"
                if self.earlier:
                    after = "The earlier version is put back"
                raise RolloutFailed(
                    f"Version {self.release.version} was not ready on {late} within "
                    f"{self.timeout:g} s. {after}. See its pod's log."
                )
            time.sleep(_POLL_SECONDS)

    def undo(self) -> None:
        for cluster, service in self.earlier.items():
            try:
                if cluster in self.applied and cluster.is_live(self.applied[cluster]):
                    cluster.apply([service])
                    cluster.save_last_ready(service)
            except OutOfRange, UserError:
                log.info("%s could not be put back. Deploy again when it is up", cluster.usv.name)

    def _settled(self, cluster: UsvCluster, service: Manifest) -> bool:
        state = PENDING
        with suppress(OutOfRange):
            if not cluster.is_live(service):
                raise UserError(f"Another deployment has changed {cluster.usv.name} meanwhile.")
            if cluster.in_range():
                if not cluster.serves(service):
                    return False
                cluster.save_last_ready(service)
                state = READY
        self._set_state(cluster, state)
        return True

    def _set_state(self, cluster: UsvCluster, state: str) -> None:
        self.states[cluster.usv.name] = state
        log.info("%s is %s with version %d", cluster.usv.name, state, self.release.version)


def _in_range(cluster: UsvCluster) -> bool:
    try:
        return cluster.in_range()
    except OutOfRange:
        return False
