"""Whether a regression describes its trait, and the genotypes are in Hardy–Weinberg proportions."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtrc, ndtr

from lateo.arrays import Floats
from lateo.em.fit import Fit
from lateo.formats.genotypes.calls import Genotypes
from lateo.kinds.association.model import Joint
from lateo.kinds.association.regression import Regression
from lateo.kinds.association.schema import TraitType
from lateo.kinds.association.unrelated import Unrelated
from lateo.kinds.haplotypes.hardy_weinberg import hardy_weinberg, locus_checks
from lateo.records import Check

_FALSE_ALARMS = 0.001
# Counts get another distribution on less evidence than fails a check, since that costs them little.
_TO_CHANGE_TYPE = 0.01
# A variance that is off by this factor makes a test at 5% reject 8%, or 3%.
_VARIANCE_RATIO = 1.25
# Beyond these, a few extreme values decide a rare haplotype's effect.
_MOST_SKEW, _MOST_KURTOSIS = 1.5, 6.0


def better_type(fit: Fit) -> TraitType | None:
    """Counts that vary more than Poisson's get a dispersion. If it fits badly, they are a measurement."""
    if (trait := _residuals(fit)[0].trait) == "gaussian":
        return None
    ratio, z = _dispersion(fit)
    if trait == "poisson" and ndtr(-z) < _TO_CHANGE_TYPE:
        return "negative_binomial"
    return "gaussian" if ndtr(-abs(z)) < _TO_CHANGE_TYPE and _is_far_off(ratio) else None


def trait_checks(fit: Fit, column: str) -> list[Check]:
    response, _, residuals, weights = _residuals(fit)
    if response.trait == "binomial":
        return []
    if response.trait == "gaussian":
        skew, kurtosis = weights @ residuals**3, weights @ residuals**4 - 3
        # Jarque and Bera's test
        p_value = float(chdtrc(2, fit.model.observations * (skew**2 / 6 + kurtosis**2 / 24)))
        passed = p_value > _FALSE_ALARMS or bool(abs(skew) < _MOST_SKEW and kurtosis < _MOST_KURTOSIS)
        advice = "The trait is very skewed or has outliers. Correct those, or analyse its logarithm."
        return [Check("residual_shape", passed, float(skew), p_value, column, advice)]
    ratio, z = _dispersion(fit)
    p_value = float(2 * ndtr(-abs(z)))
    passed = p_value > _FALSE_ALARMS or not _is_far_off(ratio)
    other = "negative_binomial" if response.trait == "poisson" and ratio > 1 else "gaussian"
    advice = f"The counts vary {'more' if ratio > 1 else 'less'} than it allows. Set `trait` to `{other}`."
    return [Check("dispersion", passed, ratio, p_value, column, advice)]


def _is_far_off(ratio: float) -> bool:
    return not 1 / _VARIANCE_RATIO < ratio < _VARIANCE_RATIO


def _residuals(fit: Fit) -> tuple[Regression, tuple[Floats, float], Floats, Floats]:
    """With the rows' predictions, their Pearson residuals, and posteriors that add up to 1."""
    model = fit.model
    assert isinstance(model, Joint) and isinstance(model.response, Regression)
    response = model.response
    own = fit.parameters[0, : len(response.start)]
    predicted, (slopes, variances) = response.predict(own), response.residuals(own)
    posteriors = model.expected(fit.parameters[0])[0].posteriors
    return response, predicted, slopes / np.sqrt(variances.clip(1e-300)), posteriors / posteriors.sum()


def _dispersion(fit: Fit) -> tuple[float, float]:
    """The counts' variance over the model's, and its z (after Dean and Lawless 1989)."""
    response, (predictors, logarithm), residuals, weights = _residuals(fit)
    samples, means = fit.model.observations, np.exp(predictors).clip(1e-300)
    dispersion = np.exp(logarithm) * response.distribution.has_dispersion
    skews = (1 + 2 * dispersion * means) / np.sqrt(means + dispersion * means**2)
    ratio = float(weights @ (residuals**2 - skews * residuals) + len(response.terms) / samples)
    return ratio, float((ratio - 1) * np.sqrt(samples / (2 + 2 * dispersion)))


def genotype_checks(design: Unrelated, people: Genotypes, seed: int) -> list[Check]:
    """Association itself bends the proportions of a whole study, or else of its controls. Either may pass."""
    groups = np.zeros(design.units, int) if design.groups is None else design.groups
    subsets = [True, design.values == 0] if design.trait == "binomial" else [True]
    pieces = []
    for group, population in enumerate(design.populations):
        first, *others = (
            hardy_weinberg(replace(people, weights=((groups == group) & subset).astype(float)), seed)
            for subset in subsets
        )
        for other in others:
            is_better = other["exact_p_value"] > first["exact_p_value"]
            first = {name: np.where(is_better, other[name], column) for name, column in first.items()}
        pieces.append(first | {"population": np.full(len(people.loci), population, object)})
    return locus_checks(
        {name: np.concatenate([each[name] for each in pieces]) for name in pieces[0]}, people.loci
    )
