"""A USV that pulls: it reads shore's announcement, checks the version, switches and reports."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from hydrofleet.errors import Damaged, StorageError, UserError
from hydrofleet.fleet.file import read_fleet
from hydrofleet.inference.model_cache import fetch_usv_files
from hydrofleet.inference.predictor import Predictor
from hydrofleet.storage.s3 import S3Path
from hydrofleet.storage.store import open_store
from hydrofleet_serving.deployment.channel import Announcement, Channel, Report
from hydrofleet_serving.link.membership import Membership, membership_of
from hydrofleet_serving.link.transport import Transport
from hydrofleet_serving.model import UsvModel, checked

_STATE, _FLEET = "pulled/state.json", "pulled/fleet.yaml"
_CRASHED = "The endpoint stopped while it checked this version."

type Switch = Callable[[Predictor, Membership | None], None]
type Outcome = tuple[Literal["waiting", "ready", "failed"], str]


class _State(BaseModel):
    """What must survive a reboot."""

    serving: Announcement | None = None
    refused: str = ""  # the id of an announcement that is not tried again
    reason: str = ""


class Puller:
    def __init__(
        self,
        store: str,
        usv: str,
        key: Path | None,
        listen: Sequence[str],
        period: float,
        say: Callable[[str], None],
    ) -> None:
        self.channel, self.cache = Channel.of(S3Path.parse(store)), open_store(bucket="")
        self.usv, self.key, self.listen, self.period, self.say = usv, key, listen, period, say
        self._last_message = ""
        try:
            self.state = _State.model_validate_json(self.cache.path(_STATE).read_bytes())
        except FileNotFoundError, ValidationError:
            self.state = _State()

    def first_model(self) -> tuple[Predictor, Membership | None]:
        """Return the version that was last served, which needs no link, or else wait for one."""
        if serving := self.state.serving:
            try:
                return self._load(serving, self._fetch(serving))
            except UserError as error:
                self._log(f"Version {serving.version} no longer loads. {error}")
                self.state.serving = None
        loaded: list[tuple[Predictor, Membership | None]] = []

        def accept(predictor: Predictor, membership: Membership | None) -> None:
            if membership:  # shore must not hear "ready" if the link cannot open
                Transport(membership.listen, ()).close()
            loaded.append((predictor, membership))

        while True:
            self.poll(accept)
            if loaded:
                return loaded[0]
            time.sleep(min(self.period, 15))

    def keep_up_to_date(self, model: UsvModel) -> None:
        """Poll on a thread, so that `model` goes on serving. Call this on the server's loop."""
        loop = asyncio.get_running_loop()

        async def switch(predictor: Predictor, membership: Membership | None) -> None:
            model.switch(predictor, membership)

        def follow() -> None:
            while True:
                self.poll(
                    lambda *new: asyncio.run_coroutine_threadsafe(switch(*new), loop).result()
                )
                time.sleep(self.period)

        threading.Thread(target=follow, daemon=True).start()

    def poll(self, switch: Switch) -> None:
        try:
            if not (announcement := self.channel.announcement()):
                self._log("Shore has announced no version. Run `hydrofleet deploy`.")
                return
            state, reason = self._follow(announcement, switch)
            self._log(f"Version {announcement.version}: {state}. {reason}".strip())
            report = Report(
                announcement=announcement.id,
                state=state,
                serving=self.state.serving.version if self.state.serving else None,
                reason=reason[:1_000],
                next_seconds=self.period,
            )
            self.channel.send(self.usv, report)
        except Exception as error:  # whatever it is, the USV must serve on and look again
            self._log(f"No word from shore. {error}")

    def _follow(self, announcement: Announcement, switch: Switch) -> Outcome:
        serving = self.state.serving
        if serving and serving.same_model(announcement):
            return "ready", ""
        if self.state.refused == announcement.id:
            return "failed", self.state.reason
        if not self.channel.canary_allows(self.usv, announcement):
            return "waiting", f"The canary, {announcement.canary}, is not ready yet."
        if serving:
            self._fetch(serving)  # marks it as used, so that no failed version evicts it
        try:
            folder = self._fetch(announcement)
            self._save(_State(serving=serving, refused=announcement.id, reason=_CRASHED))
            switch(*self._load(announcement, folder))
        except Exception as error:  # a broken model can raise anything
            if isinstance(error, StorageError) and not isinstance(error, Damaged):
                return "waiting", str(error)
            self._save(_State(serving=serving, refused=announcement.id, reason=str(error)))
            return "failed", str(error)
        self._save(_State(serving=announcement))
        return "ready", ""

    def _fetch(self, announcement: Announcement) -> Path:
        return fetch_usv_files(S3Path.parse(announcement.address), self.usv, self.cache)

    def _load(
        self, announcement: Announcement, folder: Path
    ) -> tuple[Predictor, Membership | None]:
        membership = None
        if announcement.fleet_file:
            if not self.key:
                raise UserError("This model fuses, so `serve` needs the USV's --key.")
            self._write(_FLEET, announcement.fleet_file)
            fleet = read_fleet(self.cache.path(_FLEET))
            membership = membership_of(fleet, self.usv, self.key, self.listen)
        return checked(Predictor(folder, self.usv)), membership

    def _save(self, state: _State) -> None:
        self.state = state
        self._write(_STATE, state.model_dump_json())

    def _write(self, name: str, text: str) -> None:
        with self.cache.writing(name) as path:
            path.write_text(text)

    def _log(self, message: str) -> None:
        if message != self._last_message:
            self.say(message)
        self._last_message = message
