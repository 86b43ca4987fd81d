"""Which models to try: the likeliest distribution at every size, and then the others."""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from lateo.arrays import Floats
from lateo.em.selection import Candidate, Comparison
from lateo.families.autoregression import has_history
from lateo.formats.variables import piled_together
from lateo.kinds.hmm.build import Builder
from lateo.kinds.hmm.schema import Emission, HmmOptions
from lateo.kinds.hmm.start import constrained
from lateo.kinds.hmm.state import CONTINUOUS, Form
from lateo.models.chain import MarkovChain
from lateo.present.prose.latent import STRONG_EVIDENCE

# For an autoregression that was not asked for.
_MOST_LAGS, _ROWS_PER_TERM = 5, 10


class Plan:
    def __init__(
        self,
        builder: Builder,
        options: HmmOptions,
        counts: list[int],
        spare: list[int],
        start: dict[str, Floats],
    ) -> None:
        """The `spare` numbers of states are tried only if one fewer fit best."""
        self._sizes = counts + spare
        self.builder, self.counts, self._options, self._start = builder, counts, options, start
        self._variables, self._candidates = builder.series.variables, dict[Form, Candidate[MarkovChain]]()
        self.forms: dict[Candidate, Form] = {}
        self.usual = Form(
            counts[-1], tuple(each.types[0] for each in self._variables), lags=options.autoregressive or 0
        )
        """The largest of the likeliest distribution."""
        self._families: dict[object, int] = {}
        self._limited = any(each.sides is not None for each in self._variables)

    @property
    def distributions(self) -> int:
        return len(self._near(self.usual))

    def first(self) -> list[Candidate[MarkovChain]]:
        form = self._near(self.usual)[0]
        self._families[form[1:]] = 0
        return [
            self._candidate(form._replace(states=k, point_mass=form.point_mass and k > 1))
            for k in self.counts
        ]

    def rivals(
        self, leader: Candidate | None, may_drift: bool = True
    ) -> Iterator[list[Candidate[MarkovChain]]]:
        """A better distribution seldom needs more states than the leader has, until it leads itself."""
        best = self.forms[leader] if leader else self.usual
        # A wrong distribution imitates the right one with ever more states, so more are tried last.
        for form in sorted(self._near(self.usual) + self._near(best), key=lambda each: each[1:] == best[1:]):
            most = best.states + 1 if form[1:] == best[1:] else max(best.states, 2)
            if form[1:] != best[1:] and any(each.startswith("zero_inflated") for each in form.types):
                # Extra zeros win by standing in for a state of zeros. Beside one, they creep for long.
                most = best.states - 1
            yield [
                self._candidate(form._replace(states=k))
                for k in self._sizes
                if form.point_mass < k <= most and (k in self.counts or k >= best.states)
            ]
        # States that take turns at random imitate a skew, so a logarithm must do with fewer of them.
        yield [
            self._candidate(self._logged(best)._replace(states=k))
            for k in (self.counts[0], best.states - 1)
            if k in self.counts and best.point_mass < k < best.states
        ]
        if may_drift and best.lags < _MOST_LAGS:
            drifts = (Form(1, each.types, lags=best.lags + 1) for each in self._near(best))
            yield [self._candidate(each) for each in drifts if self._may_drift(each)]

    def is_drift_doubtful(self, comparison: Comparison) -> bool:
        """Whether an autoregression that was not asked for won by BIC, but loses by AIC to likely states.

        States that overlap look like a weak drift, which has far fewer parameters.
        """
        drifts = np.array([self.forms[each].lags > self.usual.lags for each in comparison.candidates])
        bics = np.where(drifts, np.nan, comparison.scores["bic"])
        if not drifts[comparison.best] or np.isnan(bics).all():
            return False
        scores = comparison.scores["log_likelihood"] - [
            each.model.parameter_count for each in comparison.fits
        ]
        return bool(scores[bics < np.nanmin(bics) + STRONG_EVIDENCE].max() > scores[comparison.best])

    def _near(self, form: Form) -> list[Form]:
        """With the form's types, and then with every column that can have some other type switched to it."""
        switched = [
            tuple(
                kind if kind in each.types else own
                for each, own in zip(self._variables, form.types, strict=True)
            )
            for kind in ("", *get_args(Emission))
        ]
        return [
            self.usual._replace(types=types, point_mass=point_mass)
            for types in dict.fromkeys(switched)
            if "student_t" not in types or ({*types} & {*CONTINUOUS} == {"student_t"} and not self._limited)
            for point_mass in (True, False)
            if not point_mass or self._can_have_mass(types)
        ]

    def _logged(self, form: Form) -> Form:
        if not any(each.may_be_skewed for each in self._variables):
            return form
        types = (
            own if own not in ("gaussian", "student_t") else "lognormal" if each.may_be_skewed else "gaussian"
            for each, own in zip(self._variables, form.types, strict=True)
        )
        return form._replace(types=tuple(types))

    def _can_have_mass(self, types: tuple[str, ...]) -> bool:
        is_plain = not (self._limited or self.usual.lags or self.builder.series.predictors)
        return (
            is_plain
            and ({*types} <= {"gaussian", "lognormal"} or types == ("gamma",))
            and piled_together(self._variables)
        )

    def _may_drift(self, form: Form) -> bool:
        """Whether no states, with each row following those before, is a rival to any number of states."""
        options, line = self._options, self.builder.series.timeline
        is_open = (
            options.autoregressive is None
            and options.family is None
            and self.counts[0] == 1 < len(self.counts)
        )
        if (
            not is_open
            or not {*form.types} <= {"gaussian", "lognormal"}
            or self._limited
            or line.is_continuous
        ):
            return False
        known = has_history(self.builder.block(form).data.values, line.follows, form.lags)
        return bool(np.count_nonzero(known) >= _ROWS_PER_TERM * form.lags * len(form.types))

    def _candidate(self, form: Form) -> Candidate[MarkovChain]:
        if form not in self._candidates:
            model, start = constrained(self.builder.model(form), self._start, self._options)
            family = self._families.setdefault(form[1:], len(self._families))
            candidate = Candidate(model, start, form.states, family)
            self._candidates[form], self.forms[candidate] = candidate, form
        return self._candidates[form]
