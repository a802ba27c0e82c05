"""The actors of one kind: as many as the cluster has room for, replaced as they die."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from gpu_thyro.compute.device import DeviceKind
from gpu_thyro.engine.ray.actor import Actor, Greeting
from gpu_thyro.engine.ray.nodes import Nodes
from gpu_thyro.errors import RunError

_FAILED_STARTS = 3
_RECOUNT_SECONDS = 2
_PATIENCE_SECONDS, _DEADLINE_SECONDS = 60, 900
# The driver decides how many tasks an actor has at once. This only has to be more.
_MOST_CALLS_AT_ONCE = 1024


class BrokenGpuError(RunError):
    pass


class Seat(NamedTuple):
    """A task's claim on an actor."""

    actor: Any
    cores: int
    """All of the actor's cores. It takes as many tasks at once."""
    claimed: int


class Crew:
    """An actor is given tasks once it has answered a greeting from a node that is fit to work.

    A GPU actor reserves its card and no cores, though it works with its share of its node's. The
    CPU actors can then have those cores between its stages, and neither crew has to be restarted.
    """

    def __init__(
        self, kind: DeviceKind, nodes: Nodes, most: int | None, note: Callable[[str], None]
    ) -> None:
        self._kind, self._nodes, self._most, self._note = kind, nodes, most, note
        self._hardware = "GPU" if kind == "cuda" else "CPU"
        self.greetings: dict[Any, Any] = {}
        """The actor behind each greeting that has not been answered yet."""
        self.cores = 0
        self._all: set[Any] = set()
        self._cores_of: dict[Any, int] = {}
        self._load = Counter[Any]()
        self._with_room: set[Any] = set()
        self._failed_starts, self._counted_at = 0, -float("inf")
        self._worked_at = self._had_room_at = time.monotonic()
        self._has_explained = False
        if not nodes.places(kind):
            raise RunError(f"The Ray cluster has no {self._hardware} to work on.")

    def staff(self, wanted: int, spare: int) -> None:
        """`spare` actors wait beyond the cluster's room, which is what makes an autoscaler add."""
        import ray

        if (now := time.monotonic()) - self._counted_at < _RECOUNT_SECONDS:
            return
        self._counted_at = now
        places = self._nodes.places(self._kind)
        room, self.cores = len(places), sum(places[: self._most])
        self._watch_the_wait(room)
        options: dict[str, Any] = {"num_cpus": 1}
        if self._kind == "cuda":
            options = {"num_cpus": 0, "num_gpus": 1, "max_concurrency": _MOST_CALLS_AT_ONCE}
        if avoided := ",".join(sorted(self._nodes.avoided())):
            options["label_selector"] = {"ray.io/node-id": f"!in({avoided})"}
        hire = ray.remote(Actor).options(**options)
        while len(self._all) < min(wanted, self._most or room + spare, 2 * room + spare):
            actor = hire.remote(self._kind)
            self._all.add(actor)
            self.greetings[actor.greet.remote()] = actor

    def seat(self, *, alone: bool) -> Seat | None:
        """A place on the least busy actor, if any has room."""
        actor = min(self._with_room, key=self._load.__getitem__, default=None)
        if actor is None or (alone and self._load[actor]):
            return None
        cores = self._cores_of[actor]
        seat = Seat(actor, cores, claimed=cores if alone else 1)
        self._load[actor] += seat.claimed
        if self._load[actor] >= cores:
            self._with_room.remove(actor)
        return seat

    def vacate(self, seat: Seat) -> None:
        if seat.actor in self._all:
            self._load[seat.actor] -= seat.claimed
            self._with_room.add(seat.actor)

    def _watch_the_wait(self, room: int) -> None:
        now = time.monotonic()
        if len(self._all) > len(self.greetings):
            self._worked_at = now
        if room:
            self._had_room_at = now
        if now - self._had_room_at > _DEADLINE_SECONDS:
            raise RunError(
                f"The Ray cluster has had no {self._hardware} for {_DEADLINE_SECONDS // 60} "
                "minutes. The same command resumes."
            )
        if now - self._worked_at > _PATIENCE_SECONDS and not self._has_explained:
            self._note(f"Waiting for the cluster to have a {self._hardware} free.")
            self._has_explained = True

    def call_the_roll(self) -> None:
        """Greet the idle actors again, so that no task is blamed for one that was dead before."""
        idle = {actor for actor in self._with_room if not self._load[actor]}
        self.greetings |= {actor.greet.remote(): actor for actor in idle}
        self._with_room -= idle
        self._counted_at = -float("inf")
        self._worked_at = self._had_room_at = time.monotonic()

    def admit(self, call: Any) -> None:
        import ray

        actor = self.greetings.pop(call)
        try:
            greeting: Greeting = ray.get(call)
        except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
            self._failed_starts += 1
            if self._failed_starts > _FAILED_STARTS * len(self._all):
                raise RunError(f"Ray's workers keep failing to start: {error}") from None
            self.dismiss(actor)
            return
        self._failed_starts = 0
        problems = self._nodes.problems([greeting.node])
        if not (problems or greeting.flaw):
            self._cores_of[actor] = self._nodes.cores_of_actor(self._kind, greeting.node)
            if self._cores_of[actor] > 1:
                actor.take_cores.remote(self._cores_of[actor])
            self._with_room.add(actor)
            return
        self.dismiss(actor)
        reason = greeting.flaw or " ".join(problems)
        if greeting.flaw and all(
            node.id == greeting.node or not node.gpus for node in self._nodes.usable()
        ):
            raise BrokenGpuError(f"Ray granted a GPU that does not work: {reason}.")
        if greeting.node not in self._nodes.shunned:
            self._nodes.shunned.add(greeting.node)
            self._note(f"The node {greeting.node[:8]} is not used: {reason}")

    def dismiss(self, actor: Any) -> None:
        import ray

        ray.kill(actor)
        self._all.discard(actor)
        self._with_room.discard(actor)
        self._counted_at = -float("inf")

    def disband(self) -> None:
        for actor in list(self._all):
            self.dismiss(actor)
