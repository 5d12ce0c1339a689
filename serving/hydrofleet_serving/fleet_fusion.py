"""Fusing this USV's predictions with those of other USVs that recorded the same five seconds."""

import math
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, Self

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

_RESPONSE_SHARE = 0.1  # this share of the deadline is reserved for fusing and responding


class FleetFusion:
    """Create this on the server's event loop, which its `Node` runs on."""

    def __init__(
        self, predictor: Predictor, membership: Membership, replaces: Self | None = None
    ) -> None:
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
        hearing_km = self.settings.hearing_km or metadata.events.hearing_km
        events = metadata.events.model_copy(update={"hearing_km": hearing_km})
        transport = replaces.node.hand_over() if replaces else None
        self.node: Node = Node(
            membership, events, model=metadata.identity, width=self.fuser.width, transport=transport
        )

    async def fuse(
        self, predictions: Sequence[Prediction], parameters: RequestParameters, arrived: float
    ) -> list[dict[str, Any]]:
        """Return each window's fused `label`, `scores` and `usvs`, or {} if no other took part."""
        minutes = math.ceil(len(predictions) * SECONDS / 60)
        seconds = (parameters.deadline_ms or self.settings.deadline_ms * minutes) / 1_000
        views = self._views(predictions, parameters)
        matches = await self.node.exchange(views, arrived + (1 - _RESPONSE_SHARE) * seconds)
        return [
            self._fuse_window(remote | {self.predictor.usv: local})
            for local, remote in zip(views, matches, strict=True)
        ]

    def _views(
        self, windows: Sequence[Prediction], parameters: RequestParameters
    ) -> list[ViewMessage]:
        request = secrets.token_bytes(8)
        hidden = np.array([window.hidden for window in windows])
        vectors = self.sender(hidden, np.array([window.logits for window in windows]))
        first_origin = windows[0].origin or 0
        return [
            ViewMessage(
                request=request,
                index=index,
                windows=len(windows),
                context=parameters.context_at(window.start + (window.origin or 0) - first_origin),
                vector=None if window.blank else vector_bytes(vectors[index]),
                novel=window.novel,
            )
            for index, window in enumerate(windows)
        ]

    def _fuse_window(self, views: Mapping[str, ViewMessage]) -> dict[str, Any]:
        names = self.predictor.metadata.usvs
        participants = {
            self.numbers[normalise_name(usv)]: view
            for usv, view in views.items()
            if view.vector is not None and normalise_name(usv) in self.numbers
        }
        if participants.keys() <= {names.index(self.predictor.usv)}:
            return {}
        vectors = np.zeros((1, len(names), self.fuser.width), np.float32)
        vectors[0, list(participants)] = [view.floats() for view in participants.values()]
        present = np.array([[number in participants for number in range(len(names))]])
        scores = softmax(self.fuser(vectors, present)[0])
        known = not all(view.novel for view in participants.values())
        fused = self.predictor.label_and_scores(scores, known=known)
        return {**fused, "usvs": [names[number] for number in sorted(participants)]}
