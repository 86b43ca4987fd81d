"""Slow, obvious counterparts of the readers, the objectives and the errors, on dense matrices."""

import csv
import gzip
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import digamma, gammaln

import lateo


@dataclass
class Dense:
    weights: np.ndarray
    """(class, transcript)"""
    reads: np.ndarray

    def log_likelihood(self, counts):
        return self.reads @ np.log(self.weights @ (counts / np.sum(counts)))

    def expected_reads(self, rates):
        joint = self.weights * rates
        return self.reads @ (joint / joint.sum(axis=1, keepdims=True))

    def em(self, steps, counts=None):
        counts = np.ones(self.weights.shape[1]) if counts is None else counts
        for _ in range(steps):
            counts = self.expected_reads(counts)
        return counts

    def vb_step(self, counts, prior):
        return self.expected_reads(np.exp(digamma(counts + prior)))

    def elbo(self, counts, prior):
        """E ln p(reads | α) + E ln p(α) + the posterior's entropy, with the assignments optimal."""
        posterior = counts + prior
        logs = digamma(posterior) - digamma(posterior.sum())
        log_prior = gammaln(prior * len(counts)) + ((prior - 1) * logs - gammaln(prior)).sum()
        return (
            self.reads @ np.log(self.weights @ np.exp(logs)) + log_prior + stats.dirichlet.entropy(posterior)
        )

    def best_elbo(self, prior):
        """The highest that plain steps reach from any set of transcripts that fits every class."""
        sets = np.array(list(product([0.0, 1.0], repeat=self.weights.shape[1])))
        counts = sets[(sets @ self.weights.T).all(axis=1)] * self.reads.sum()
        for _ in range(500):
            rates = np.exp(digamma(counts + prior))
            counts = rates * (self.reads / (rates @ self.weights.T) @ self.weights)
        return max(self.elbo(each, prior) for each in np.unique(counts.round(9), axis=0))

    def covariance(self, counts):
        """Of the positive counts, from the multinomial information with the largest one eliminated."""
        free = [each for each in np.flatnonzero(counts) if each != counts.argmax()]
        directions = np.eye(len(counts))[:, free]
        directions[counts.argmax()] = -1
        scores = self.weights @ directions / (self.weights @ counts)[:, None]
        return directions @ np.linalg.inv(scores.T * self.reads @ scores) @ directions.T


def lines_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return list(csv.reader(file, delimiter="\t"))


def column_of(path, name, convert=float):
    header, *rows = lines_of(path)
    return np.array([convert(row[header.index(name)]) for row in rows])


def load_reference(folder):
    """The case's input for lateo, and its likelihood as read here."""
    lengths = folder / "lengths.tsv"
    inverse, names = 1 / column_of(lengths, "effective_length"), column_of(lengths, "transcript_id", str)
    classes = []
    if (folder / "matrix.ec").exists():
        files = {"classes": "matrix.ec", "counts": "tcc.tsv", "names": "transcripts.txt"}
        members = dict(lines_of(folder / "matrix.ec"))
        for number, reads in lines_of(folder / "tcc.tsv"):
            classes.append((list(map(int, members[number].split(","))), None, reads))
    elif (folder / "assignments.tsv.gz").exists():
        files, by_read = {"assignments": "assignments.tsv.gz"}, defaultdict(set)
        place = {name: position for position, name in enumerate(names)}
        for read, name in lines_of(folder / "assignments.tsv.gz")[1:]:
            by_read[read].add(place[name])
        classes = [
            (list(key), None, reads) for key, reads in Counter(map(frozenset, by_read.values())).items()
        ]
    else:
        files = {"classes": "eq_classes.txt.gz"}
        for size, *rest, reads in lines_of(folder / "eq_classes.txt.gz")[2 + len(names) :]:
            classes.append((list(map(int, rest[: int(size)])), list(map(float, rest[int(size) :])), reads))
    weights = np.zeros((len(classes), len(names)))
    for row, (members, given, _) in zip(weights, classes, strict=True):
        row[members] = given or inverse[members]
    files = {key: folder / name for key, name in files.items()} | {"lengths": lengths}
    return files, Dense(weights, np.array([float(reads) for *_, reads in classes]))


def random_problem(seed, transcripts=8, classes=14, density=0.35, weighted=True):
    rng = np.random.default_rng(seed)
    weights = (rng.random((classes, transcripts)) < density).astype(float)
    weights[np.arange(classes), rng.integers(transcripts, size=classes)] = 1
    weights *= rng.uniform(0.2, 1, weights.shape if weighted else transcripts)
    return Dense(weights, np.ceil(rng.lognormal(3, 1.5, classes)))


def salmon_text(problem):
    classes, transcripts = problem.weights.shape
    lines = [transcripts, classes, *(f"t{each}" for each in range(transcripts))]
    for row, reads in zip(problem.weights, problem.reads.tolist(), strict=True):
        members = np.flatnonzero(row)
        lines.append("\t".join(map(str, [len(members), *members, *row[members].tolist(), reads])))
    return "".join(f"{line}\n" for line in lines)


def fit_dense(problem, folder, lengths=None, genes=None, **options):
    """Through salmon's weighted format, which can hold any problem."""
    (folder / "eq_classes.txt").write_text(salmon_text(problem))
    files = {"classes": folder / "eq_classes.txt"}
    for key, column, values in ("lengths", "effective_length", lengths), ("genes", "gene_id", genes):
        if values is not None:
            files[key] = [{"transcript_id": f"t{each}", column: value} for each, value in enumerate(values)]
    return lateo.fit("transcripts", files, **options)


def counts_of(result):
    return result.tables["abundance"]["count"].to_numpy()
