"""A fitted model as the `state` artifact, onto which `model_from` projects new people."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from lateo.arrays import Floats, Ints
from lateo.columns import Table
from lateo.errors import InputError
from lateo.formats.source import Source
from lateo.formats.tables.cells import listed

# With fewer sites in common than this, and under half of the model's, the two files name sites differently.
_ENOUGH_SHARED = 1000
# How PLINK and VCF write an allele that nobody has, and how a table of dosages writes one that it omits.
_UNNAMED = r"^(0|\.|not_.*)$"


class About(BaseModel):
    """What belongs to no one site. Stored jobs hold this."""

    labels: list[str]
    noise: list[list[float]]
    """See `regression.Noise`."""
    tilts: list[list[float]]
    """See `faces.Faces`, as for the next."""
    tilt_covariances: list[list[list[float]]]


@dataclass(frozen=True)
class Reference:
    sites: pl.DataFrame
    """`locus`, `allele`, `other_allele`, and the share of the people who were `typed`."""
    frequencies: Floats
    """(site, component)"""
    about: About

    @property
    def components(self) -> int:
        return int(self.frequencies.shape[1])

    @classmethod
    def read(cls, source: Source) -> Self:
        frame = source.content
        if not isinstance(frame, pl.DataFrame) or "about" not in frame.columns:
            raise InputError(
                "model_from: That job left no model that this kind can use.", "/options/model_from"
            )
        frequencies = frame.select(pl.col(r"^frequency_\d+$")).to_numpy(order="c")
        sites = frame.select("locus", "allele", "other_allele", "typed")
        return cls(sites, frequencies, About.model_validate_json(frame["about"][0]))

    def at(self, sites: Ints) -> Self:
        return replace(self, sites=self.sites[sites], frequencies=self.frequencies[sites])

    def artifact(self) -> Table:
        about = pl.Series([self.about.model_dump_json()]).extend_constant(None, self.sites.height - 1)
        by_component: Table = {f"frequency_{k}": each for k, each in enumerate(self.frequencies.T, 1)}
        return {**self.sites.to_dict(), **by_component, "about": about}

    def matched(self, sites: pl.DataFrame, source: Source) -> tuple[Self, pl.DataFrame]:
        """The model at these sites, counting their alleles; and the sites, with any new `reason`."""
        own = self.sites.rename({"allele": "counted", "other_allele": "other"}).with_row_index("place")
        joined = sites.join(own, on="locus", how="left", maintain_order="left").with_columns(
            pl.col("reason").fill_null(pl.when(pl.col("place").is_null()).then(pl.lit("not_in_model")))
        )
        shared = joined.filter(pl.col("reason").is_null())
        if shared.height < min(_ENOUGH_SHARED, own.height / 2):
            raise source.error(
                f"Only {shared.height:,} of the model's {own.height:,} sites are here. Sites are matched by "
                f"name: the model has {listed(own['locus'][:3])}, and this file "
                f"{listed(sites['locus'].drop_nulls()[:3])}."
            )
        straight, swapped = _agree(shared, "counted", "other"), _agree(shared, "other", "counted")
        if not (clashes := shared.filter(straight == swapped)).is_empty():
            first = clashes.row(0, named=True)
            raise source.error(
                f"The alleles of {listed(clashes['locus'])} are not the model's: the first has "
                f"{listed([first['allele'] or '.', first['other_allele'] or '.'])} here, and "
                f"{listed([first['counted'], first['other']])} there. Put both files on the same strand and "
                "name the alleles alike, or remove those sites."
            )
        frequencies = self.frequencies[shared["place"].to_numpy()]
        frequencies = np.where(swapped.to_numpy()[:, None], 1 - frequencies, frequencies)
        named = shared.select(
            "locus",
            allele=pl.when(swapped).then("other").otherwise("counted"),
            other_allele=pl.when(swapped).then("counted").otherwise("other"),
            typed="typed",
        )
        if absent := own.height - shared.height:
            source.warn(
                "sites_absent", f"Of the model's {own.height:,} sites, {absent:,} have no calls here."
            )
        return replace(self, sites=named, frequencies=frequencies), joined.select(sites.columns)


def _agree(sites: pl.DataFrame, counted: str, other: str) -> pl.Series:
    """Whether a site's alleles are the model's in these columns: one by name, and the other if named."""
    pairs = [
        (pl.col(new).fill_null("."), pl.col(old))
        for new, old in (("allele", counted), ("other_allele", other))
    ]
    same = [new.str.to_uppercase() == old.str.to_uppercase() for new, old in pairs]
    unnamed = [new.str.contains(_UNNAMED) | old.str.starts_with("not_") for new, old in pairs]
    return sites.select((same[0] & (same[1] | unnamed[1])) | (same[1] & unnamed[0])).to_series()
