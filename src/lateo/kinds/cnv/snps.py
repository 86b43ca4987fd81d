"""Each sample's allele fractions, from its own table or a file beside it, matched to its bins."""

from collections.abc import Callable, Sequence

import numpy as np

from lateo.arrays import Bools, Ints
from lateo.em.runner import Runner
from lateo.formats.source import Source, Sources
from lateo.formats.tables.cells import listed, quoted
from lateo.formats.tables.read import Sheet
from lateo.formats.tracks.chromosomes import Chromosomes
from lateo.formats.tracks.sites import Sites, fractions, open_sites
from lateo.formats.tracks.table import LAST_POSITION, genome_keys
from lateo.kinds.cnv.bins import EVEN, Bins, Snps
from lateo.kinds.cnv.schema import CnvOptions
from lateo.kinds.cnv.values import Column


def read_snps(
    sources: Sources, sheet: Sheet, columns: list[Column], bins: Bins, options: CnvOptions, runner: Runner
) -> list[Snps | None]:
    """By sample, from the input `variants` or else from the table's own column."""
    samples, chromosomes = bins.samples, bins.chromosomes
    spans = [slice(*bins.edges[index : index + 2]) for index in range(len(samples))]
    has_column = any(each.baf is not None for each in columns)
    if "variants" not in sources and not has_column:
        if "normal_variants" in sources:
            raise sources["normal_variants"].error("The tumour has no allele fractions. Give `variants` too.")
        return [None] * len(samples)
    if options.normal_ploidy != 2:
        raise sheet.error("Allele fractions can be used only with a `normal_ploidy` of 2. Leave them out.")
    keys = genome_keys(bins.chromosome, bins.start)
    normals: Sequence[Sites | None] = [None] * len(samples)
    if "normal_variants" in sources:
        normals = _read_normal_variants(sources["normal_variants"], samples, chromosomes, runner.tick)
    if "variants" in sources:
        sites = _read_variants(sources, samples, chromosomes, options, runner.tick)
        sites = [
            each.where(_is_heterozygous(each.key, normal))
            for each, normal in zip(sites, normals, strict=True)
        ]
        return [_in_bins(each, bins, keys, span) for each, span in zip(sites, spans, strict=True)]
    by_row = [
        np.full(sheet.height, np.nan) if each.baf is None else fractions(sheet, each.baf) for each in columns
    ]
    found: list[Snps | None] = []
    for index, (span, normal) in enumerate(zip(spans, normals, strict=True)):
        own = by_row[index % len(columns)][bins.row[span] - 1]
        kept = np.flatnonzero(~np.isnan(own) & _is_heterozygous(keys[span], normal))
        found.append(Snps(span.start + kept, own[kept], None))
    return found


def _in_bins(sites: Sites, bins: Bins, keys: Ints, span: slice) -> Snps:
    """Each SNP goes with the nearest bin on its chromosome."""
    sites, starts = sites.where(np.lexsort((sites.fraction, sites.key))), keys[span]
    before = (starts.searchsorted(sites.key, "right") - 1).clip(0)
    after, ends = (before + 1).clip(max=len(starts) - 1), starts + (bins.end - bins.start)[span]
    chromosome, own = bins.chromosome[span], sites.key // (LAST_POSITION + 1)
    is_after = (chromosome[before] != own) | (
        (starts[after] - sites.key <= sites.key - ends[before]) & (chromosome[after] == own)
    )
    nearest = np.where(is_after, after, before)
    kept = sites.where(is_placed := chromosome[nearest] == own)
    return Snps(
        span.start + nearest[is_placed],
        kept.fraction,
        None if kept.depth is None else kept.depth.astype(np.int64),
    )


def _read_variants(
    sources: Sources,
    samples: list[str],
    chromosomes: Chromosomes,
    options: CnvOptions,
    tick: Callable[[], None],
) -> list[Sites]:
    """For each sample. If the file has the matched normal too, only the SNPs that are heterozygous there."""
    source = sources["variants"]
    file = open_sites(source, chromosomes, tick)
    for name in options.variants_sample, options.variants_normal:
        if name and name not in file.samples:
            raise source.error(
                f"There is no sample {quoted(name)}. The samples are {listed(file.samples, 10)}."
            )
    normal = options.variants_normal or (file.normal if len(file.samples) > 1 else None)
    names = (
        [options.variants_sample]
        if options.variants_sample
        else [each for each in file.samples if each != normal]
    )
    if set(samples) <= set(file.samples) and not options.variants_sample:
        names = samples
    elif len(names) > 1 or len(samples) > 1:
        raise source.error(
            f"Its samples, {listed(file.samples)}, are not those of the bins, {listed(samples)}. Name them "
            "alike or, for one tumour, set `variants_sample` and any `variants_normal`."
        )
    if normal not in file.samples:
        return file.read(names)
    *tumours, inherited = file.read([*names, normal])
    return [each.where(_is_heterozygous(each.key, inherited)) for each in tumours]


def _read_normal_variants(
    source: Source, samples: list[str], chromosomes: Chromosomes, tick: Callable[[], None]
) -> list[Sites]:
    """For each sample: the file's only one, or the one of the same name, or else of the same rank."""
    file = open_sites(source, chromosomes, tick)
    if len(file.samples) == 1:
        return file.read(file.samples) * len(samples)
    if set(samples) <= set(file.samples):
        return file.read(samples)
    if len(file.samples) != len(samples):
        raise source.error(
            f"It has {len(file.samples):,} samples for {len(samples):,} tumours. Give one for each."
        )
    return file.read(file.samples)


def _is_heterozygous(keys: Ints, normal: Sites | None) -> Bools:
    """Without a normal, any may be."""
    if normal is None:
        return np.ones(len(keys), np.bool_)
    return np.isin(keys, normal.key[np.minimum(normal.fraction, 1 - normal.fraction) >= EVEN])
