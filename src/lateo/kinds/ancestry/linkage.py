"""An order in which linked sites are neighbours. The choice of K, the errors and the checks rely on it."""

import numpy as np
import polars as pl
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lateo.arrays import Ints
from lateo.compiled.simd import ROW
from lateo.em.runner import tick
from lateo.kinds.ancestry.kernels import Singles
from lateo.kinds.ancestry.matrix import Matrix

# Contigs with fewer sites than this, on average, say nothing of which are near each other.
_SITES_A_CHROMOSOME = 20
_LINKED = 0.2  # r², the usual threshold of pruning
_CHANCE = 0.001  # that any two unlinked sites pass it
# Enough people to measure that r², and enough sites to have a few in any region that could sway a fit
_PEOPLE, _FEWEST_ANCHORS, _MOST_ANCHORS = 512, 256, 4096
_PRODUCTS = 50_000_000_000  # a second or two
_SITES_AT_ONCE = 2048


def linkage_order(sites: pl.DataFrame, matrix: Matrix) -> Ints:
    """By `chromosome` and `position` if most sites have those, and otherwise by the genotypes."""
    # Stacks and others put the sites that have no place on a chromosome `un`.
    is_placed = ~pl.col("chromosome").str.contains("(?i)^(chr)?un") & (pl.col("position") > 0)
    placed = sites.lazy().filter(is_placed).select(pl.len(), pl.col("chromosome").n_unique()).collect().row(0)
    if matrix.has_enough_blocks and placed[0] < max(sites.height / 2, _SITES_A_CHROMOSOME * placed[1]):
        return np.argsort(_groups(matrix)[: sites.height], kind="stable")
    first = pl.int_range(pl.len()).min().over("chromosome")
    order = sites.select(pl.arg_sort_by(first, "position", maintain_order=True))
    return order.to_series().to_numpy().astype(np.int64)


def _groups(matrix: Matrix) -> Ints:
    """For each site, a number that it shares with those it is linked to, directly or through others."""
    common, words = matrix.common_sites, slice(None, None, -(-matrix.people // _PEOPLE))
    people = min(matrix.people, ROW * len(range(matrix.tiles.shape[1])[words]))
    if not len(common):
        return np.arange(matrix.sites)
    count = min(max(_PRODUCTS // (people * len(common)), _FEWEST_ANCHORS), _MOST_ANCHORS, len(common))
    anchors = common[np.arange(count) * len(common) // count]
    least = np.sqrt(max(_LINKED, 2 * np.log(count * len(common) / _CHANCE) / people))
    anchored, links = _standardised(matrix, anchors, words), []
    for run in np.array_split(common, -(-len(common) // _SITES_AT_ONCE)):
        tick()
        is_linked = np.abs(_standardised(matrix, run, words) @ anchored.T) > least
        run, is_linked = run[has_any := is_linked.any(axis=1)], is_linked[has_any]
        # A site's first and last anchors join nearly the groups that all of them would.
        links += [
            (run, anchors[is_linked.argmax(axis=1)]),
            (run, anchors[::-1][is_linked[:, ::-1].argmax(axis=1)]),
        ]
    one, other = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(one)), (one, other)), shape=(matrix.sites, matrix.sites))
    return np.asarray(connected_components(graph, directed=False)[1])


def _standardised(matrix: Matrix, sites: Ints, words: slice) -> Singles:
    """(site, person), each site's with a mean of 0 and a length of 1."""
    calls, copies, _ = matrix.counts[:, sites, None]
    low, high = matrix.bits(sites, words)
    values = (2 - low - high - (copies / calls).astype(np.float32)) * (low <= high)
    return np.asarray(values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-6), np.float32)
