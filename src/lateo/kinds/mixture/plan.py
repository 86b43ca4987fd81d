"""Which models to try: some to begin with, and then the rivals of whichever leads."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from lateo.arrays import Floats
from lateo.em.selection import Candidate
from lateo.families.floors import FEWEST_ROWS
from lateo.families.schema import STRUCTURE_NAMED, STRUCTURES, CovarianceName
from lateo.formats.variables import CONTINUOUS, COUNTS, piled_together
from lateo.kinds.mixture.build import Builder
from lateo.kinds.mixture.rows import Form
from lateo.kinds.mixture.schema import DEFAULT_COMPONENTS, MixtureOptions
from lateo.models.mixture import Mixture

# In rows × columns². Up to this, every family and size can be surveyed within a few seconds.
_SMALL_TABLE = 600_000
# From the freest to the simplest, with one of each sort between.
_LANDMARKS: tuple[CovarianceName, ...] = "full", "tied", "diag", "tied_spherical"
_MOST_BY_DEFAULT = 30  # components, in a small table where the default largest keeps winning
_FIRST_SIZES = 3  # where not all are tried
# With fewer rows for each parameter, BIC would not pay for every component's own matrix.
_ROWS_PER_PARAMETER = 20
# A few dozen Gaussian rows often look like uniform noise around a chance clump.
_FEWEST_BESIDE_MUCH_NOISE = 50
_MOST_SWITCHED_ALONE = 10  # columns, each of which costs a fit for each of its types


class Plan:
    def __init__(
        self,
        builder: Builder,
        options: MixtureOptions,
        counts: list[int],
        covariances: list[CovarianceName],
        heavy_tails: bool | None,
        start: Callable[[Mixture], Floats] | None,
    ) -> None:
        """`heavy_tails` is None if that is open."""
        self._builder, self._options, self._counts, self._start = builder, options, counts, start
        self._covariances, self._heavy_tails = covariances, heavy_tails
        self._variables, self._candidates = builder.rows.variables, dict[Form, Candidate[Mixture]]()
        self.forms: dict[Candidate, Form] = {}
        types = tuple(each.types[0] for each in self._variables)
        self._usual = Form(counts[0], covariances[0], types, bool(heavy_tails), bool(options.noise))
        if self._has_piles(types):
            # Censoring takes ten times as long, so it waits to be the leader's rival.
            self._usual = self._usual._replace(piles="repeated")
        self._is_small = len(builder.rows) * len(types) ** 2 <= _SMALL_TABLE
        self._is_one_size = len(options.counts) == 1 and options.components is not None

    def first(self) -> list[Candidate[Mixture]]:
        usual, counts, covariances = self._usual, self._counts, self._covariances
        if self._options.plain:
            return [
                self._candidate(usual._replace(covariance=each, components=k))
                for each in covariances
                for k in counts
            ]
        if self._is_one_size:
            covariances = covariances[:1]
        elif not self._is_small and self._options.survey:
            d = len(usual.continuous)
            has_room = len(self._builder.rows) > _ROWS_PER_PARAMETER * counts[-1] * d * (d + 3) / 2
            covariances, counts = (
                self._landmarks[(not has_room and len(self._landmarks) > 1) :][:1],
                counts[:_FIRST_SIZES],
            )
        elif self._candidate(self._settled(usual)).model.compiled_passes is None:
            covariances, counts = self._landmarks, counts[:_FIRST_SIZES] if self._options.survey else counts
        return self._each(
            usual._replace(covariance=each, components=k) for each in covariances for k in counts
        )

    def rivals(self, leader: Candidate | None) -> Iterator[list[Candidate[Mixture]]]:
        if self._options.plain:
            return
        form = self.forms[leader] if leader else self._usual
        # One number of components keeps the usual Gaussian for as long as that has a sound fit.
        is_open = not self._is_one_size or not leader or form.covariance != self._covariances[0]
        is_open |= form != self._with_usual_tails(form)
        counts = self._counts
        if (
            form.components >= counts[-1] == DEFAULT_COMPONENTS[-1]
            and self._is_small
            and not self._options.components
            # Models with slow steps would take minutes to get there, so they stop with a warning.
            and (form.components > counts[-1] or self._candidate(form).model.compiled_passes is not None)
        ):
            counts = list(range(1, _MOST_BY_DEFAULT + 1))
        place = counts.index(form.components)
        nearby = counts[max(place - 1, 0) : place + 3]
        # A better distribution needs fewer components than one that must imitate it with several.
        sizes = counts[: place + 3] if self._is_small else counts[max(place - 1, 0) : place + 1]

        def sized(forms: Iterable[Form], counts: list[int]) -> list[Candidate[Mixture]]:
            return self._each(each._replace(components=k) for each in forms for k in counts)

        if set(form.types) & set(COUNTS):
            # Poissons imitate overdispersed counts with ever more components, so the types are settled first.
            yield sized(self._other_types(form, is_open), counts[max(place - 1, 0) : place + 1])
        yield sized([form], nearby)
        yield sized([*self._other_types(form, is_open), *self._other_piles(form)], sizes)
        if is_open:
            structures = [form._replace(covariance=each) for each in self._covariances]
            landmarks = [form._replace(covariance=each) for each in self._landmarks]
            tails = sized(self._other_tails(form), sizes)
            # Where nothing is sound, the first model that happens to be must not settle the matter.
            yield (
                self._each(structures)
                + sized(landmarks, counts[place + 1 :][:1])
                + (tails if not leader else [])
            )
            yield tails
            # Extra components, noise and tails all imitate a skew, so a skewed shape must do without one.
            fewer = counts[: place + (form != self._with_usual_tails(form))]
            yield sized(self._skewed(form), fewer if self._is_small else fewer[-2:])
        yield self._each(self._one_other_type(form, is_open))

    @property
    def _landmarks(self) -> list[CovarianceName]:
        return [each for each in _LANDMARKS if each in self._covariances]

    def _admitted(self, form: Form, at: int, is_open: bool) -> list[str]:
        types = list(dict.fromkeys([*self._variables[at].types, form.types[at]]))
        return [each for each in types if is_open or each == types[0] or each != "lognormal"]

    def _other_types(self, form: Form, is_open: bool) -> Iterator[Form]:
        """With every column that can have some type switched to it."""
        admitted = [self._admitted(form, at, is_open) for at in range(len(form.types))]
        for kind in (*CONTINUOUS, *COUNTS, "categorical"):
            # One column's extra zeros are a point mass.
            if not (kind.startswith("zero_inflated") and self._can_have_mass(form._replace(types=(kind,)))):
                types = tuple(
                    kind if kind in own else now for own, now in zip(admitted, form.types, strict=True)
                )
                yield self._retyped(form, types)

    def _one_other_type(self, form: Form, is_open: bool) -> Iterator[Form]:
        open_ones = [at for at in range(len(form.types)) if len(self._admitted(form, at, is_open)) > 1]
        for at in open_ones if 1 < len(open_ones) <= _MOST_SWITCHED_ALONE else ():
            for kind in self._admitted(form, at, is_open):
                yield self._retyped(form, (*form.types[:at], kind, *form.types[at + 1 :]))

    def _retyped(self, form: Form, types: tuple[str, ...]) -> Form:
        return form._replace(types=types, piles=form.piles if self._has_piles(form.types) else "repeated")

    def _skewed(self, form: Form) -> Iterator[Form]:
        plain = self._with_usual_tails(form)
        columns = [at for at in form.continuous if self._variables[at].may_be_skewed]
        # A gamma column cannot correlate with others, or be censored or regressed.
        is_alone = len(form.continuous) == 1 and self._variables[form.continuous[0]].sides is None
        for kind in ("lognormal", "gamma")[: bool(columns) * (1 + is_alone)]:
            types = tuple(kind if at in columns else own for at, own in enumerate(form.types))
            # Several round components also imitate one that is long.
            for covariance in form.covariance, *self._landmarks[:1]:
                yield plain._replace(types=types, covariance=covariance)

    def _other_piles(self, form: Form) -> Iterator[Form]:
        yield form._replace(piles="censored", heavy_tails=bool(self._heavy_tails))
        yield form._replace(piles="point_mass" if self._can_have_mass(form) else "repeated")

    def _with_usual_tails(self, form: Form) -> Form:
        return form._replace(heavy_tails=self._usual.heavy_tails, noise=self._usual.noise)

    def _other_tails(self, form: Form) -> Iterator[Form]:
        plain = self._with_usual_tails(form)
        yield plain
        yield plain._replace(noise=self._options.noise is not False)
        yield plain._replace(heavy_tails=self._heavy_tails is not False)

    def _has_piles(self, types: tuple[str, ...]) -> bool:
        return any(
            each.coding.piles and kind in CONTINUOUS
            for each, kind in zip(self._variables, types, strict=True)
        )

    def _can_have_mass(self, form: Form) -> bool:
        """Whether one column of counts has zeros, or the same rows are piled in every column."""
        rows = self._builder.rows
        if (
            rows.labels is not None
            or rows.predictors
            or len(form.types) != len(self._variables)
            or self._counts == [1]
        ):
            return False
        if len(form.continuous) < len(form.types):
            return len(form.types) == 1 and form.types[0] in COUNTS and COUNTS[-1] in self._variables[0].types
        return piled_together(self._variables)

    def _settled(self, form: Form) -> Form:
        """Without differences that make none, and without what cannot go together."""
        if form.piles == "point_mass" and not (self._can_have_mass(form) and form.components > 1):
            form = form._replace(piles="repeated")
        if form.piles == "repeated" and not self._has_piles(form.types):
            form = form._replace(piles="censored")
        if not form.continuous:
            return form._replace(covariance="full", heavy_tails=False, noise=bool(self._options.noise))
        structure = STRUCTURE_NAMED[form.covariance]
        if len(form.continuous) == 1:
            is_tied = structure.mclust[0] == "E" and form.fitted_components > 1
            form = form._replace(covariance="tied" if is_tied else "full")
        elif form.fitted_components == 1:
            form = form._replace(
                covariance=next(each.name for each in STRUCTURES if each.shape == structure.shape)
            )
        if form.heavy_tails and self._builder.block(form).sides is not None:
            return form._replace(heavy_tails=False)
        return form

    def _each(self, forms: Iterable[Form]) -> list[Candidate[Mixture]]:
        possible = (
            each for each in map(self._settled, forms) if each.continuous or not self._builder.rows.predictors
        )
        return [self._candidate(each) for each in dict.fromkeys(possible)]

    def _candidate(self, form: Form) -> Candidate[Mixture]:
        if form not in self._candidates:
            model = self._builder.model(form)
            if not self._options.plain and self._options.noise is not False and form.continuous:
                # A row or two on their own are noise, and no cluster.
                beside_noise = 0 if self._options.noise else _FEWEST_BESIDE_MUCH_NOISE
                model = replace(model, fewest_rows=FEWEST_ROWS, fewest_beside_much_noise=beside_noise)
            family = STRUCTURES.index(STRUCTURE_NAMED[form.covariance])
            if form[2:] != self._usual[2:]:
                family += zlib.crc32(repr(form[2:]).encode())
            candidate = Candidate(model, self._start(model) if self._start else None, form.components, family)
            self._candidates[form], self.forms[candidate] = candidate, form
        return self._candidates[form]
