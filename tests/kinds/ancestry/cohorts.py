"""Seeded genotypes with known ancestry, and the files that hold them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

NO_CALL = 3
_AT_ONCE = 2000


@dataclass(frozen=True)
class Cohort:
    genotypes: np.ndarray
    """(site, person): copies of the first allele, or `NO_CALL`."""
    proportions: np.ndarray
    frequencies: np.ndarray

    @property
    def is_admixed(self):
        return self.proportions.max(axis=1) < 1

    def of(self, people):
        return replace(self, genotypes=self.genotypes[:, people], proportions=self.proportions[people])

    def as_bed(self, stem, prefix="p"):
        """Writes PLINK's three files, and returns them as a job's input."""
        sites, people = self.genotypes.shape
        files = {key: stem.with_suffix(f".{key}") for key in ("bim", "fam")} | {
            "genotypes": stem.with_suffix(".bed")
        }
        with files["genotypes"].open("wb") as file:
            file.write(b"\x6c\x1b\x01")
            for first in range(0, sites, _AT_ONCE):
                codes = np.array([3, 2, 0, 1], np.uint8)[self.genotypes[first : first + _AT_ONCE]]
                codes = np.pad(codes, [(0, 0), (0, -people % 4)])
                file.write(sum(codes[:, each::4] << 2 * each for each in range(4)).tobytes())
        variants = (
            f"{1 + 22 * site // sites}\trs{site}\t0\t{1000 * (site + 1)}\tA\tG\n" for site in range(sites)
        )
        files["bim"].write_text("".join(variants))
        files["fam"].write_text("".join(f"{prefix}{at} {prefix}{at} 0 0 0 -9\n" for at in range(people)))
        return files

    def order_in(self, fitted):
        """For each true component, the fitted one."""
        return linear_sum_assignment(self.proportions.T @ np.nan_to_num(fitted), maximize=True)[1]


def simulate(people, sites, components, seed, fst=0.05, unmixed=0.6, missing=0.01, linked=1, rare=False):
    """Frequencies follow Balding and Nichols (1995), and the admixed people's proportions a Dirichlet.

    With `linked`, each run of so many sites shares its frequencies and nearly all its alleles. With `rare`,
    frequencies are spread as in sequencing data.
    """
    rng = np.random.default_rng(seed)
    runs = -(-sites // linked)
    ancestral = (
        np.exp(rng.uniform(np.log(0.005), np.log(0.6), runs)) if rare else rng.uniform(0.05, 0.95, runs)
    )
    shapes = np.array([ancestral, 1 - ancestral])[:, :, None] * (1 - fst) / fst
    frequencies = rng.beta(*shapes, (runs, components)).repeat(linked, axis=0)[:sites]
    proportions = rng.dirichlet(np.full(components, 0.4), people)
    pure = int(unmixed * people)
    proportions[:pure] = np.eye(components)[np.arange(pure) % components]
    genotypes = np.zeros((sites, people), np.uint8)
    for first in range(0, sites, _AT_ONCE):
        own = genotypes[first : first + _AT_ONCE]
        chances = (frequencies[first : first + _AT_ONCE] @ proportions.T).astype(np.float32)
        for _ in range(2):
            draws = rng.random(own.shape, np.float32)
            if linked > 1:
                shared = draws[np.arange(len(own)) // linked * linked]
                draws = np.where(rng.random(own.shape, np.float32) < 0.9, shared, draws)
            own += draws < chances
        own[rng.random(own.shape, np.float32) < missing] = NO_CALL
    return Cohort(genotypes, proportions, frequencies)


def log_likelihood(genotypes, proportions, frequencies):
    """The slow, obvious twin. It leaves out the binomial coefficients, as ADMIXTURE does."""
    total = 0.0
    for first in range(0, len(genotypes), _AT_ONCE):
        copies = genotypes[first : first + _AT_ONCE].astype(float)
        chances = frequencies[first : first + _AT_ONCE] @ proportions.T
        total += (copies * np.log(chances) + (2 - copies) * np.log1p(-chances))[copies != NO_CALL].sum()
    return total


def matrix_of(result, column="proportion", table="proportions"):
    """A column of a long table, with a column for each component."""
    return result.tables[table][column].to_numpy().reshape(-1, result.tables["components"].height)


def against_truth(cohort, result):
    """The true proportions of the admixed people, and their estimates, errors and limits."""
    order = cohort.order_in(matrix_of(result))
    columns = (matrix_of(result, name)[:, order] for name in ("proportion", "se", "ci_low", "ci_high"))
    return [each[cohort.is_admixed] for each in (cohort.proportions, *columns)]


def with_relatives(cohort, seed):
    """Person 3 becomes a twin of 0, and 7 a child of 1 and 4."""
    genotypes, rng = cohort.genotypes.copy(), np.random.default_rng(seed)
    genotypes[:, 3] = genotypes[:, 0]
    parents = genotypes[:, [1, 4]]
    inherited = (rng.random(parents.shape) < parents / 2).sum(axis=1)
    genotypes[:, 7] = np.where((parents == NO_CALL).any(axis=1), NO_CALL, inherited)
    return replace(cohort, genotypes=genotypes)


def inbred(cohort, seed):
    """Each heterozygote becomes one homozygote or the other."""
    either = 2 * np.random.default_rng(seed).integers(2, size=cohort.genotypes.shape, dtype=np.uint8)
    return replace(cohort, genotypes=np.where(cohort.genotypes == 1, either, cohort.genotypes))
