"""A job's input, once it has been read."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from lateo.arrays import Floats, Ints
from lateo.formats.tracks.chromosomes import Chromosomes
from lateo.kinds.cnv.schema import Sex

Platform: TypeAlias = Literal["reads", "array"]
EVEN = 0.25
"""A SNP is clearly heterozygous if its rarer allele has this fraction."""


class Snps(NamedTuple):
    """One sample's, in genome order."""

    bin: Ints
    """Where the bin that each lies in is in `Bins`."""
    fraction: Floats
    """Of the B allele."""
    depth: Ints | None
    """The reads behind it, if they are known."""


@dataclass(frozen=True)
class Bins:
    """Sorted by sample, chromosome and position."""

    samples: list[str]
    sexes: list[Sex | None]
    edges: Ints
    """Where each sample's bins begin, and where the last one's end."""
    chromosomes: Chromosomes
    row: Ints
    """Each bin's row of data in the input, counting from 1."""
    chromosome: Ints
    start: Ints
    end: Ints
    log2: Floats
    """NaN where it is missing or has no weight."""
    weight: Floats | None
    expected_depth: Floats | None
    """None for ratios."""
    platform: Platform | None
    """What made the values. Ratios in adjoining windows do not say."""
    has_diploid_reference: bool
    """Whether the expected depths are known to be those of two copies on X and Y too."""
    covariates: dict[str, Floats]
    """GC content and mappability, if they were given."""
    snps: list[Snps | None]
    seconds: float
