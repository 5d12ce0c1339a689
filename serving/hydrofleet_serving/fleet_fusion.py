"""Answering with the fleet: this USV's windows, fused with the others' of the same moments."""

import math
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hydrofleet.bundle.fusion_weights import read_fuser, read_sender
from hydrofleet.config.clip import SECONDS
from hydrofleet.errors import UserError
from hydrofleet.inference.predictor import Prediction, Predictor, softmax
from hydrofleet.util.names import normalise_name
from hydrofleet_serving.link.membership import Membership
from hydrofleet_serving.link.messages import ViewMessage, vector_bytes
from hydrofleet_serving.link.node import Node
from hydrofleet_serving.request_parameters import RequestParameters

_TO_ANSWER = 0.1  # the share of the deadline that is kept for fusing and replying


class FleetFusion:
    """Make it on the server's event loop."""

    def __init__(self, predictor: Predictor, membership: Membership) -> None:
        metadata, self.settings = predictor.metadata, membership.fleet.contents
        if not metadata.fuses:
            raise UserError(
                "This model was trained for one USV, so it cannot fuse. Train one with "
                f"`hydrofleet run DATA --fleet {membership.fleet.path}`."
            )
        self.predictor = predictor
        self.sender = read_sender(predictor.folder, metadata, metadata.network_of(predictor.usv))
        self.fuser = read_fuser(predictor.folder, metadata)
        self.numbers = {normalise_name(name): number for number, name in enumerate(metadata.usvs)}
        events = metadata.events
        events = events.model_copy(
            update={"hearing_km": self.settings.hearing_km or events.hearing_km}
        )
        self.node = Node(membership, events, model=metadata.identity, width=self.fuser.width)

    async def answer(
        self, heard: Sequence[Prediction], asked: RequestParameters, arrived: float
    ) -> list[dict[str, Any]]:
        """For each window: the fused `label` and `scores`, and the `usvs` that took part."""
        minutes = math.ceil(len(heard) * SECONDS / 60)
        seconds = (asked.deadline_ms or self.settings.deadline_ms * minutes) / 1_000
        reports = self._reports(heard, asked)
        others = await self.node.meet(reports, arrived + (1 - _TO_ANSWER) * seconds)
        usv = self.predictor.usv
        return [
            self._fuse({**theirs, usv: own}) for own, theirs in zip(reports, others, strict=True)
        ]

    def _reports(self, heard: Sequence[Prediction], asked: RequestParameters) -> list[ViewMessage]:
        request = secrets.token_bytes(8)
        columns = zip(*((own.hidden, own.logits) for own in heard), strict=True)
        vectors = self.sender(*map(np.array, columns))
        return [
            ViewMessage(
                request=request,
                index=index,
                windows=len(heard),
                moment=asked.moment(own.start + (own.origin or 0) - (heard[0].origin or 0)),
                vector=None if own.blank else vector_bytes(vectors[index]),
                novel=own.novel,
            )
            for index, own in enumerate(heard)
        ]

    def _fuse(self, reports: Mapping[str, ViewMessage]) -> dict[str, Any]:
        names = self.predictor.metadata.usvs
        party = {
            self.numbers[normalise_name(usv)]: own
            for usv, own in reports.items()
            if own.vector is not None and normalise_name(usv) in self.numbers
        }
        if party.keys() <= {names.index(self.predictor.usv)}:
            return {}
        vectors = np.zeros((1, len(names), self.fuser.width), np.float32)
        vectors[0, list(party)] = [own.floats() for own in party.values()]
        present = np.array([[number in party for number in range(len(names))]])
        scores = softmax(self.fuser(vectors, present)[0])
        fused = self.predictor.label_and_scores(
            scores, known=not all(own.novel for own in party.values())
        )
        return {**fused, "usvs": [names[number] for number in sorted(party)]}
