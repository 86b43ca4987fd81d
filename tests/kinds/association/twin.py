"""The joint likelihood from its definition, on alleles as text. It shares no code with the fit."""

from itertools import product

import numpy as np
from scipy import stats
from scipy.special import expit

import lateo


def fit(given, **options):
    return lateo.fit("association", given, **{"restarts": 3, "permutations": 19} | options)


def by_term(result, column="estimate"):
    return dict(result.tables["effects"].select("term", column).rows())


def ordered_pairs(table, haplotypes):
    """(sample, haplotype, haplotype): whether each pair explains the sample's calls."""
    alleles, allowed = np.array([name.split("~") for name in haplotypes]), True
    for locus, own in enumerate(alleles.T, 1):
        one, other = (table[f"snp{locus}.a{side}"].fill_null("").to_numpy()[:, None] for side in (1, 2))
        one, other = (one == own) | (one == ""), (other == own) | (other == "")
        allowed = allowed & (one[:, :, None] & other[:, None] | other[:, :, None] & one[:, None])
    return allowed


def genetic_effects(terms, coefficients, inheritance):
    """(haplotype, haplotype), given each haplotype's term."""
    effects = np.zeros((len(terms), len(terms)))
    for (row, one), (column, other) in product(enumerate(terms), repeat=2):
        for term in {one, other} & coefficients.keys():
            copies = [one, other].count(term)
            counted = {"additive": copies, "dominant": 1, "recessive": copies == 2}[inheritance]
            effects[row, column] += coefficients[term] * counted
    return effects


def densities(trait, values, predictors, dispersion):
    if trait == "binomial":
        return expit(np.where(values, predictors, -predictors))
    if trait == "gaussian":
        return stats.norm.pdf(values, predictors, np.sqrt(dispersion))
    if trait == "poisson":
        return stats.poisson.pmf(values, np.exp(predictors))
    return stats.nbinom.pmf(values, 1 / dispersion, 1 / (1 + dispersion * np.exp(predictors)))


def log_likelihood(table, allowed, trait, effects, frequencies, coefficients, dispersion):
    own = coefficients["intercept"] + coefficients["age"] * table["age"].to_numpy()
    sample, one, other = np.nonzero(allowed)
    chances = densities(trait, table["y"].to_numpy()[sample], own[sample] + effects[one, other], dispersion)
    return np.log(np.bincount(sample, frequencies[one] * frequencies[other] * chances)).sum()
