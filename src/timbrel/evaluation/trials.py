"""Scored trials, from Timbrel or from anyone's score file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from timbrel.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Design:
    """Which probes are tried against which enrolled models, and whose voice each one is."""

    models: Sequence[str]
    probes: Sequence[str]
    model_speaker: Integers  # people, by number
    probe_speaker: Integers
    model: Integers  # of each trial
    probe: Integers
    target: Flags

    @classmethod
    def complete(
        cls, models: Sequence[str], probes: Sequence[str], speakers: Sequence[str]
    ) -> Design:
        """Every probe against every speaker; `speakers` says whose each probe is."""
        numbers = {name: i for i, name in enumerate(dict.fromkeys([*models, *speakers]))}
        whose = np.array([numbers[name] for name in speakers], int)
        probe, model = np.divmod(np.arange(len(probes) * len(models)), len(models))
        return cls(
            models, probes, np.arange(len(models)), whose, model, probe, whose[probe] == model
        )

    @classmethod
    def listed(cls, models: Sequence[str], probes: Sequence[str], target: Flags) -> Design:
        """One trial an item. Whatever target trials or a shared top folder link is one person."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        def numbered(names: Sequence[str]) -> tuple[list[str], Integers]:
            numbers = {name: i for i, name in enumerate(dict.fromkeys(names))}
            return list(numbers), np.fromiter(map(numbers.__getitem__, names), int, len(names))

        (models, model), (probes, probe) = numbered(models), numbered(probes)
        names = [*models, *probes]
        for keys in ([name.replace("\\", "/").split("/")[0] for name in names], names):
            nodes, node = numbered(keys)
            ends = node[model], node[len(models) + probe]
            links = coo_array(
                (np.ones(target.sum()), (ends[0][target], ends[1][target])), (len(nodes),) * 2
            )
            person = connected_components(links, directed=False)[1].astype(int)
            if (person[ends[0]] != person[ends[1]])[~target].all():  # else folders are not people
                break
        whose = person[node]
        return cls(models, probes, whose[: len(models)], whose[len(models) :], model, probe, target)

    @classmethod
    def unnamed(cls, target: Flags) -> Design:
        """Each trial is taken to share no speaker with any other."""
        names, own = [""] * len(target), np.arange(len(target))
        return cls(names, names, own, own, own, own, target)

    @property
    def is_named(self) -> bool:
        return any(self.models[:1])

    def only(self, models: Flags, probes: Flags) -> Design:
        kept = models[self.model] & probes[self.probe]
        return Design(
            list(compress(self.models, models)),
            list(compress(self.probes, probes)),
            self.model_speaker[models],
            self.probe_speaker[probes],
            (models.cumsum() - 1)[self.model[kept]],
            (probes.cumsum() - 1)[self.probe[kept]],
            self.target[kept],
        )

    @cached_property
    def grid(self) -> Integers | None:
        """Trial numbers as (probes, models), if each probe meets each person exactly once."""
        shape = len(self.probes), len(self.models)
        if len(self.target) != shape[0] * shape[1] or len(set(self.model_speaker)) < shape[1]:
            return None
        grid = np.full(shape, -1)
        grid[self.probe, self.model] = np.arange(len(self.target))
        return grid if grid.size and grid.min() >= 0 else None

    @cached_property
    def stranger(self) -> Flags:
        """Trials of probes whose speaker is not enrolled, where the design is complete."""
        if self.grid is None:
            return np.zeros(len(self.target), bool)
        known = np.bincount(self.probe, self.target) > 0
        return ~known[self.probe]

    @cached_property
    def impostor(self) -> Flags:
        """False claims by enrolled speakers; with only one enrolled, by strangers."""
        among_enrolled = ~self.target & ~self.stranger
        return among_enrolled if among_enrolled.any() else self.stranger


@dataclass(frozen=True)
class Scored:
    """One system's answers, a value a trial."""

    name: str
    design: Design
    score: Floats
    raw: Floats | None = None
    is_ratio: bool = True  # whether `score` claims to be a log-likelihood ratio
    accepted: Flags | None = None  # by verify
    named: Flags | None = None  # by identify
    inconclusive: Flags | None = None
