"""Families made of others: the plumbing that they share, and the product over columns."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from lateo.arrays import Bools, Floats, Ints
from lateo.em.segments import Segment, free_count, free_directions
from lateo.families.family import Family
from lateo.families.part import Quantity


def bundle(*statistics: Floats) -> Floats:
    """Arrays of any shapes as one, which adds and scales as each of them would."""
    together = np.empty(len(statistics), object)
    for at, each in enumerate(statistics):
        together[at] = each
    return together


class Compound(Family):
    """The members' parameters lie end to end, and then come those of its `own` segments."""

    def __init__(self, members: Sequence[Family], own: Sequence[Segment] = ()) -> None:
        self.members, self._own_segments = members, own
        self.components, self.rows = members[0].components, members[0].rows
        self.segments = [*(segment for member in members for segment in member.segments), *own]
        self.seconds_per_row = sum(member.seconds_per_row for member in members)
        self.curved = any(member.curved for member in members)
        ends = list(accumulate((member.size for member in members), initial=0))
        self._spans, self.own = [slice(*each) for each in pairwise(ends)], slice(ends[-1], None)
        self.places = np.hstack([member.places + at for member, at in zip(members, ends, strict=False)])

    def each(self, parameters: NDArray[Any]) -> Iterator[tuple[Family, NDArray[Any]]]:
        return (
            (member, parameters[..., span]) for member, span in zip(self.members, self._spans, strict=True)
        )

    def order(self, parameters: Floats) -> Ints:
        return self.members[0].order(parameters[:, self._spans[0]])

    def quantities(self) -> list[Quantity]:
        return [
            each._replace(place=each.place + span.start)
            for member, span in zip(self.members, self._spans, strict=True)
            for each in member.quantities()
        ]

    def at_limit(self, parameters: Floats) -> Bools:
        marks = np.zeros(self.size, np.bool_)
        marks[: self.own.start] = np.hstack([member.at_limit(own) for member, own in self.each(parameters)])
        return marks

    def directions(self, parameters: Floats, fixed: Bools) -> Floats:
        return np.asarray(block_diag(*self._directions(parameters, fixed))[None])

    def curvature(self, parameters: Floats, gradient: Floats, fixed: Bools) -> Floats | None:
        bends = [np.zeros((each.shape[1],) * 2) for each in self._directions(parameters, fixed)]
        for at, (member, span) in enumerate(zip(self.members, self._spans, strict=True)):
            if (bend := member.curvature(parameters[:, span], gradient[:, span], fixed[span])) is not None:
                bends[at] = bend
        return np.asarray(block_diag(*bends))

    def parameter_count(self, fixed: Bools) -> int:
        own = free_count(self._own_segments, fixed[self.own])
        return own + sum(member.parameter_count(marks) for member, marks in self.each(fixed))

    @cached_property
    def units(self) -> tuple[Floats, Floats]:
        offset, factor = np.zeros(self.size), np.ones(self.size)
        offset[: self.own.start], factor[: self.own.start] = np.hstack([each.units for each in self.members])
        return offset, factor

    def can_collapse(self, fixed: Bools) -> bool:
        return any(member.can_collapse(marks) for member, marks in self.each(fixed))

    def collapsed(self, parameters: Floats, counts: Floats) -> Bools:
        marks = np.zeros(len(parameters), np.bool_)
        for member, own in self.each(parameters):
            if member.can_collapse(np.zeros(member.size, np.bool_)):
                marks |= member.collapsed(own, counts)
        return marks

    def log_jacobian(self, row_weights: Floats | None = None) -> float:
        return sum(member.log_jacobian(row_weights) for member in self.members)

    def to_user_densities(self, logs: Floats) -> None:
        for member in self.members:
            member.to_user_densities(logs)

    def remoteness(self) -> Floats:
        return self.members[0].remoteness()

    @property
    def points(self) -> Floats:
        return np.vstack([member.points for member in self.members])

    def _directions(self, parameters: Floats, fixed: Bools) -> list[Floats]:
        by_member = zip(self.each(parameters), self._spans, strict=True)
        blocks = [member.directions(own, fixed[span])[0] for (member, own), span in by_member]
        return [*blocks, free_directions(self._own_segments, parameters[:, self.own], fixed[self.own])[0]]


class Product(Compound):
    """Families of different columns, which are independent within a component."""

    def prepare(self, parameters: Floats) -> list[Any]:
        return [member.prepare(own) for member, own in self.each(parameters)]

    def log_densities(self, terms: list[Any], first: int, out: Floats) -> None:
        self.members[0].log_densities(terms[0], first, out)
        logs = np.empty_like(out)
        for member, own in zip(self.members[1:], terms[1:], strict=True):
            member.log_densities(own, first, logs)
            out += logs

    def gather(self, terms: list[Any], first: int, posteriors: Floats) -> Floats:
        by_member = zip(self.members, terms, strict=True)
        return bundle(*(member.gather(own, first, posteriors) for member, own in by_member))

    def maximise(self, statistics: Floats, parameters: Floats, fixed: Bools) -> Floats:
        by_member = zip(self.members, statistics, self._spans, strict=True)
        return np.hstack(
            [member.maximise(sums, parameters[:, at], fixed[at]) for member, sums, at in by_member]
        )

    def score(self, statistics: Floats, parameters: Floats) -> Floats:
        by_member = zip(self.each(parameters), statistics, strict=True)
        return np.hstack([member.score(sums, own) for (member, own), sums in by_member])

    def permuted(self, parameters: Floats, order: Ints) -> Floats:
        return np.hstack([member.permuted(own, order) for member, own in self.each(parameters)])

    def from_members(self, members: Floats) -> Floats:
        return np.hstack([member.from_members(members) for member in self.members])

    def take(self, rows: Ints) -> Self:
        return type(self)([member.take(rows) for member in self.members])

    def simulate(self, rng: np.random.Generator, parameters: Floats, labels: Ints) -> Self:
        return type(self)([member.simulate(rng, own, labels) for member, own in self.each(parameters)])

    def cumulative(self, parameters: Floats, labels: Ints) -> Floats:
        return np.concatenate(
            [member.cumulative(own, labels) for member, own in self.each(parameters)], axis=1
        )

    def tail_probability(self, parameters: Floats, labels: Ints) -> Floats:
        least = np.min(
            [member.tail_probability(own, labels) for member, own in self.each(parameters)], axis=0
        )
        return np.asarray(len(self.members) * least)
