"""Counts and TPM, with their errors, for sets of transcripts: single ones, genes and groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from lateo.arrays import Bools, Floats, Ints
from lateo.em.intervals import Z_95
from lateo.kinds.transcripts.blocks import INFLATED, Covariance
from lateo.kinds.transcripts.model import Abundance
from lateo.kinds.transcripts.sums import Matrix, sum_by, times
from lateo.kinds.transcripts.transfers import FEWEST_READS, transfers

FLAGS = ("tied", "not_identified", "length_only", "zero", "imprecise")
"""In order of precedence."""

_FEWEST_ERRORS = 4  # above zero, from which the normal approximation is trusted
# A smaller variance for each read is rounding, as for a set that holds them all. An error of 0 would mislead.
_ROUNDING = 1e-8
# A count within this many errors of zero may be stray reads. In simulations at 2% to 100% of the usual depth,
# the share of TPM that such counts took was 2.2 to 2.8 times the bias of the others' TPM. If all of them are
# truly absent it is 0.86 times.
_STRAY_ERRORS = 2


@dataclass(frozen=True)
class Totals:
    """One sample's estimates, ready to be summed over any sets of its transcripts."""

    model: Abundance
    counts: Floats
    """By column."""
    effective_length: Floats
    """By transcript."""
    method: str
    """`information`, `bootstrap` or `none`."""
    replicates: Floats | None
    """(replicate, column)"""
    covariance: Covariance | None
    """None for a variational fit."""

    def of(self, labels: Ints, count: int) -> dict[str, Floats | Ints]:
        """Columns of a table, for the sets that `labels` puts transcripts in. -1 is in none."""
        of_reads, of_molecules = (
            self._shares(labels, count, each) for each in (self._reads, self._molecules)
        )
        counts, tpm = times(of_reads, self.counts), times(of_molecules, self.counts)
        se, low, high, tpm_se, tpm_low, tpm_high = errors = np.full((6, count), np.nan)
        flat = doubtful = np.zeros(count, np.bool_)
        if self.method != "none" and self.covariance:
            errors[:] = self._from_information(of_reads, of_molecules, counts, tpm)
            flat = se**2 > INFLATED * np.maximum(counts, 1)
            lost = self._could_lose(of_reads)
            doubtful = (times(of_reads, self._covariance.entangled) > 0) | (lost > counts / 2)
            low[:] = np.minimum(low, counts - lost)
            tpm_low[:] = np.minimum(tpm_low, tpm * (1 - lost / np.maximum(counts, 1)))
        if self.method == "bootstrap":
            errors[:] = self._from_replicates(of_reads, of_molecules, counts, tpm)

        tied = self._is_split(of_reads, counts, np.arange(len(self.counts)))
        length_only = self._is_split(of_reads, counts, self.model.columns.family)
        unknown = np.isnan(se) & (self.method != "none")
        imprecise = (counts < FEWEST_READS) | (counts < _FEWEST_ERRORS * se) | doubtful | unknown
        errors[:, tied | flat | ((counts == 0) & (self.method != "bootstrap"))] = np.nan
        return {
            "count": counts,
            "se": se,
            "ci_low": low,
            "ci_high": high,
            "tpm": np.where(np.isnan(self.effective_length[0]), np.nan, tpm),
            "tpm_se": tpm_se,
            "tpm_ci_low": tpm_low,
            "tpm_ci_high": tpm_high,
            "flag": np.select(
                [tied, flat, length_only, counts == 0, imprecise], range(len(FLAGS)), len(FLAGS)
            ),
        }

    @cached_property
    def _seen(self) -> Ints:
        return np.flatnonzero(self.model.columns.of_transcript >= 0)

    @cached_property
    def _column(self) -> Ints:
        return self.model.columns.of_transcript[self._seen]

    @cached_property
    def _reads(self) -> Floats:
        """What each seen transcript gets for one read of its column."""
        return np.asarray(1 / self.model.columns.copies[self._column])

    @cached_property
    def _molecules(self) -> Floats:
        """The same in TPM."""
        lengths = self.effective_length[self._seen]
        molecules = self._reads / np.where(lengths == 0, np.inf, lengths)
        return np.asarray(molecules * (1e6 / ((molecules * self.counts[self._column]).sum() or 1)))

    @cached_property
    def _column_molecules(self) -> Floats:
        return sum_by(self._column, self._molecules)

    def _shares(self, labels: Ints, count: int, values: Floats) -> Matrix:
        """(set, column)"""
        inside = labels[self._seen] >= 0
        places = labels[self._seen][inside], self._column[inside]
        return sparse.csr_array((values[inside], places), (count, len(self.counts)))

    def _is_split(self, shares: Matrix, counts: Floats, family: Ints) -> Bools:
        """Marks sets that hold only part of some families, if those have enough reads to matter."""
        copies, columns = self.model.columns.copies, len(family)
        membership = sparse.csr_array(
            (copies / np.bincount(family, copies)[family], family, np.arange(columns + 1)), (columns, columns)
        )
        partial = sparse.csr_array(shares @ membership)
        partial.data = (partial.data < 1 - 1e-9).astype(float)
        at_stake = times(partial, sum_by(family, self.counts, columns))
        return np.asarray(at_stake > np.minimum(counts, np.sqrt(counts)) / 2)

    @property
    def _covariance(self) -> Covariance:
        assert self.covariance is not None
        return self.covariance

    def _could_lose(self, shares: Matrix) -> Floats:
        """By set: the most reads that a transcript outside it, whose count is 0, could take."""
        if not (shares.nnz and self._transfers.nnz):
            return np.zeros(shares.shape[0])
        return np.asarray(np.maximum((shares @ self._transfers).max(axis=1).toarray(), 0)).ravel()

    @cached_property
    def _transfers(self) -> Matrix:
        return transfers(self.model.likelihood, self.counts, self._covariance.block == 0)

    @cached_property
    def _with_molecules(self) -> Floats:
        """Each column's covariance with the sum that TPM is divided by."""
        molecules, block = self._column_molecules, self._covariance.block
        exact, if_complete = times(self._covariance.matrix, molecules), self.counts * molecules
        # A flat direction gives its block's molecules a variance that their range rules out, which would
        # swamp every other TPM's.
        absurd = np.bincount(block, molecules * (exact - if_complete)) > np.bincount(block, if_complete) ** 2
        return np.where(absurd[block], if_complete, exact)

    @cached_property
    def _stray_share(self) -> float:
        """The share by which every TPM would rise if the counts that are near zero were zero.

        An absent transcript's estimate can only err upwards, and a short one's few reads are many molecules.
        That bias does not average out over transcripts, so it soon outgrows an abundant one's error.
        """
        if self.covariance is None:
            return 0.0
        matrix = self._covariance.matrix
        variances = matrix.diagonal()
        stray = self.counts**2 < _STRAY_ERRORS**2 * variances
        per_read = times(matrix, self._column_molecules)[stray] / variances[stray]
        return float(np.maximum(per_read @ self.counts[stray] / 1e6, 0))

    def _with_intervals(
        self, quantile: float, counts: Floats, se: Floats, tpm: Floats, tpm_se: Floats
    ) -> list[Floats]:
        limits = counts - quantile * se, counts + quantile * se
        tpm_limits = tpm - quantile * tpm_se, tpm + np.hypot(quantile * tpm_se, self._stray_share * tpm)
        return [se, *np.clip(limits, 0, self.model.likelihood.total), tpm_se, *np.clip(tpm_limits, 0, 1e6)]

    def _from_information(
        self, of_reads: Matrix, of_molecules: Matrix, counts: Floats, tpm: Floats
    ) -> list[Floats]:
        """Both are shares of a sum, so their variances are the delta method's. H⁻¹·1 is the counts."""

        def variances(shares: Matrix) -> Floats:
            return np.asarray((shares @ self._covariance.matrix).multiply(shares).sum(axis=1))

        total, share, with_sum = self.model.likelihood.total, tpm / 1e6, self._with_molecules
        variance = variances(of_reads) - counts**2 / total
        of_sum = (self._column_molecules * with_sum).sum()
        tpm_variance = variances(of_molecules) - 2 * share * (of_molecules @ with_sum) + share**2 * of_sum
        varies = variance > _ROUNDING * counts
        se, tpm_se = np.sqrt(
            np.where([varies, varies & (tpm_variance > 0)], [variance, tpm_variance], np.nan)
        )
        return self._with_intervals(Z_95, counts, se, tpm, tpm_se)

    def _from_replicates(
        self, of_reads: Matrix, of_molecules: Matrix, counts: Floats, tpm: Floats
    ) -> list[Floats]:
        """Intervals are Student's t. Percentiles of the few replicates that people draw cover too little."""
        assert self.replicates is not None
        sums = (self.replicates * self._column_molecules).sum(axis=1) / 1e6
        se = times(of_reads, self.replicates.T).std(axis=1, ddof=1)
        tpm_se = (times(of_molecules, self.replicates.T) / sums).std(axis=1, ddof=1)
        se, tpm_se = np.where(se**2 > _ROUNDING * np.maximum(counts, 1), [se, tpm_se], np.nan)
        quantile = float(stdtrit(len(self.replicates) - 1, 0.975))
        return self._with_intervals(quantile, counts, se, tpm, tpm_se)


def of_no_reads(labels: Ints, count: int) -> dict[str, Floats | Ints]:
    """What `Totals.of` would give for a sample without reads."""
    zeros, unknown = np.zeros(count), np.full(count, np.nan)
    errors = dict.fromkeys(("se", "ci_low", "ci_high"), unknown)
    tpm_errors = {f"tpm_{name}": unknown for name in errors}
    return {"count": zeros, **errors, "tpm": zeros, **tpm_errors, "flag": np.full(count, FLAGS.index("zero"))}


@dataclass(frozen=True)
class VariationalTotals(Totals):
    """Variational estimates, with errors from the likelihood's maximum.

    The variational posterior takes each read's transcript as known, so its intervals covered 67%. The
    curvature at its own estimate covered 90–93%: a sparse prior gives minor isoforms' reads to major ones.
    """

    maximum: Totals

    def of(self, labels: Ints, count: int) -> dict[str, Floats | Ints]:
        table, at_maximum = super().of(labels, count), self.maximum.of(labels, count)
        for name, prefix in ("count", ""), ("tpm", "tpm_"):
            estimate = np.where(table["count"] > 0, table[name], np.nan)
            se, low, high = (f"{prefix}{column}" for column in ("se", "ci_low", "ci_high"))
            table[se] = np.hypot(at_maximum[se], estimate - at_maximum[name])
            table[low], table[high] = (
                np.minimum(at_maximum[low], estimate),
                np.maximum(at_maximum[high], estimate),
            )
        doubts = np.where(at_maximum["count"] == 0, FLAGS.index("imprecise"), at_maximum["flag"])
        return table | {"flag": np.minimum(table["flag"], doubts)}
