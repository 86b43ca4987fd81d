"""The likelihood from its definition, on alleles as text. It shares nothing with the code under test."""

import csv
from itertools import product

import numpy as np
import polars as pl

import lateo


def fit(given, **options):
    return lateo.fit("haplotypes", given, **options)


def frequencies(result):
    return dict(result.tables["frequencies"].select("haplotype", "frequency").rows())


def read_samples(path):
    with path.open() as file:
        return as_samples(list(csv.reader(file))[1:])


def as_samples(rows):
    """Each sample's two texts at each locus, from rows of an id and then two cells a locus."""
    return [list(zip(row[1::2], row[2::2], strict=True)) for row in rows]


def as_table(samples):
    columns = {
        f"L{locus + 1}.a{side + 1}": [sample[locus][side] or None for sample in samples]
        for locus in range(len(samples[0]))
        for side in range(2)
    }
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def all_haplotypes(samples):
    loci = zip(*samples, strict=True)
    seen = [
        sorted({name for call in calls for text in call if text for name in text.split("/")})
        for calls in loci
    ]
    return ["~".join(alleles) for alleles in product(*seen)]


def joint(sample, estimates):
    """(haplotype, haplotype): the probability of each ordered pair and this genotype."""
    alleles = [name.split("~") for name in estimates]
    values = np.array(list(estimates.values()))
    chances = np.outer(values, values)
    for locus, call in enumerate(sample):
        one, other = (
            np.array([not text or {*each[locus].split("/")} <= {*text.split("/")} for each in alleles])
            for text in call
        )
        chances *= np.outer(one, other) | np.outer(other, one)
    return chances


def log_likelihood(samples, estimates):
    return sum(np.log(joint(sample, estimates).sum()) for sample in samples)


def em_step(samples, estimates):
    counts = sum((chances := joint(sample, estimates)).sum(axis=0) / chances.sum() for sample in samples)
    return dict(zip(estimates, counts / len(samples), strict=True))
