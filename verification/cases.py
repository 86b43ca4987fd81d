"""Runs awkward inputs with known answers through a live service, and prints which are right.

They lie in the folder `cases`, beside the reference data. Arguments choose cases by the start of their paths.
"""

import sys
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score

import lateo
from benchmarks.harness import warm_service
from tests.reference import REFERENCE

FOLDER = REFERENCE.parent / "cases"
CASES = []


class Refused(NamedTuple):
    """The right answer is a refusal with these words."""

    words: str


def case(kind, path, expected, beside=None, **options):
    """`expected` is a `Refused`, or says whether a result is right. `beside` has the other inputs' files."""
    CASES.append((kind, path, expected, beside or {}, options))


def near(found, wanted, within):
    return len(found := list(found)) == len(wanted) and np.allclose(np.array(found, float), wanted, 0, within)


def estimates(result, parameter, **where):
    return result.tables["parameters"].filter(parameter=parameter, **where)["estimate"]


def chosen(result, column):
    return result.tables["models"].filter("chosen")[column][0]


def grouped(name, size, least=0.9, also=lambda result: True):
    """So many components or states, with the rows' true classes."""

    def is_right(result):
        is_chain = result.kind == "hmm"
        found = result.tables["states"]["viterbi"] if is_chain else result.tables["assignments"]["component"]
        truth = np.loadtxt(FOLDER / name) if name else found
        is_sized = chosen(result, "states" if is_chain else "components") == size
        return is_sized and adjusted_rand_score(truth, found) >= least and also(result)

    return is_right


def means(wanted, within, parameter="mean", **where):
    return lambda result: near(estimates(result, parameter, **where), wanted, within)


def classes(kind, name, size, least=0.9, also=lambda result: True):
    case(kind, f"{kind}/{name}.csv", grouped(f"{kind}/{name}.truth", size, least, also))


classes("mixture", "three_groups_10_columns", 3)
classes("mixture", "rare_cluster", 2)
classes("mixture", "one_outlier", 2, also=lambda fit: fit.tables["assignments"]["component"][10] == 0)
classes("mixture", "minus_99", 2, also=lambda fit: "-99" in " ".join(each.message for each in fit.warnings))
classes("mixture", "t3", 2, 0.8, lambda fit: "student_t" in chosen(fit, "distribution"))
classes("mixture", "detection_floor", 2, 0.85, means([0, 4], 0.2))
classes("mixture", "zero_inflated", 2, also=means([5], 0.3, "rate"))
classes("mixture", "binary_column", 2)
classes(
    "mixture", "diagnostic_tests", 2, 0.8, lambda fit: near([estimates(fit, "weight").min()], [0.3], 0.04)
)
case("mixture", "mixture/zero_inflated/x.csv", means([0.3, 0.4, 0.3], 0.04, "weight"))
case("mixture", "mixture/flow_time/events.csv", grouped(None, 2))
case("mixture", "mixture/fcs_file/s.fcs", means([0.5, 0.5], 0.01, "weight"))


def switching(wanted, within):
    """The chances of moving to each other state, by the state that is left."""

    def is_right(result):
        moves = result.tables["parameters"].filter(
            pl.col("state") != pl.col("to_state"), parameter="transition"
        )
        return near(moves.sort("state", "to_state")["estimate"], wanted, within)

    return is_right


def second_half_is_in_state_2(result):
    return (result.tables["states"]["viterbi"][50:100] == 2).mean() > 0.95


classes("hmm", "patient_id", 2, 0.8, switching([0.2, 0.05], 0.05))
classes("hmm", "dates_newest_first", 3, also=switching([0.1, 0, 0, 0.1, 0.1, 0], 0.05))
classes("hmm", "one_repeated_time", 2, also=means([0, 3], 0.2))
classes("hmm", "gaps", 2, 0.8, switching([0.05, 0.05], 0.03))
classes("hmm", "binary", 2, 0.7)
classes("hmm", "burst_counts", 2, also=means([0.02, 4], 0.3, "rate"))
case("hmm", "hmm/tracks_by_id/tracks.csv", switching([0.042, 0.052], 0.012), states=2)
case(
    "hmm",
    "hmm/power_off/x.csv",
    grouped(None, 2, also=lambda fit: near([estimates(fit, "mean").max()], [120], 3)),
)
case("hmm", "hmm/ar1.csv", lambda fit: chosen(fit, "states") == 1 or fit.fit.model_check == "failed")
case("hmm", "hmm/steps_angles/track.csv", grouped("hmm/steps_angles/truth.txt", 2, 0.8))
case("hmm", "hmm/from_new.csv", second_half_is_in_state_2, model_from="hmm/from_train.csv")


def calls(*wanted, within=0):
    """Each is a chromosome, a start, an end and a copy number."""

    def is_right(result):
        found = result.tables["calls"].select("chromosome", "start", "end", "copy_number").rows()
        return len(found) == len(wanted) and all(
            (own[0], own[3]) == (its[0], its[3]) and near(own[1:3], its[1:3], within)
            for own, its in zip(found, wanted, strict=True)
        )

    return is_right


def changed(*wanted):
    """Each is a chromosome and a copy number."""
    return lambda fit: fit.tables["calls"].select("chromosome", "copy_number").rows() == list(wanted)


def true_copies(name):
    def is_right(result):
        truth = pl.read_csv(FOLDER / f"cnv/{name}.truth.csv", infer_schema_length=None)
        found = result.tables["states"].sort("row")["copy_number"].to_numpy()
        return np.mean(found == np.repeat(truth["cn"], truth["bins"])) > 0.97

    return is_right


def impure(purity):
    has_changes = changed(("chr3", 1), ("chr5", 1), ("chr8", 3))
    return lambda fit: has_changes(fit) and near(estimates(fit, "purity"), [purity], 0.03)


def only_on(*chromosomes):
    return lambda fit: set(fit.tables["calls"]["chromosome"]) == set(chromosomes)


case("cnv", "cnv/low_purity/bins.tsv", impure(0.3))
case("cnv", "cnv/low_purity15/bins.tsv", impure(0.15))
for name in "wgd", "altered60_gains", "gc_normal", "male":
    case("cnv", f"cnv/{name}.csv.gz", true_copies(name))
for name in (
    "depth_only/s.tsv",
    "gatk_denoised/s.denoisedCR.tsv",
    "mosdepth_bed/s.regions.bed.gz",
    "wig_counts/s.wig",
):
    case("cnv", f"cnv/{name}", calls(("chr2", 3e5, 8e5, 1), ("chr3", 3e5, 8e5, 3), within=1e4))
case("cnv", "cnv/penncnv_signal/s.txt", changed(("2", 1), ("3", 3)))
for name in "cnv.bedgraph", "cnv_hmmcopy.tsv":
    case("cnv", f"cnv/{name}", lambda fit: fit.tables["states"].height > 0)
case("cnv", "cnv/cnn_coverage/s.targetcoverage.cnn", Refused("coverage of targets"))
case("cnv", "cnv/cns_as_bins/s.cns", Refused("segments"))
for name in (
    "refseq_x/bins.tsv",
    "cnv_plink_codes.csv",
    "cnv_25_female.csv",
    "cnv_illumina.csv",
    "cnv_alt.csv",
):
    case("cnv", f"cnv/{name}", calls())
case("cnv", "cnv/roman_chr_ten/bins.tsv", only_on("chrIV", "chrX"))
case(
    "cnv", "cnv/haploid/bins.tsv", lambda fit: fit.tables["calls"]["copy_number"].max() == 2, normal_ploidy=1
)
case("cnv", "cnv/cnv_granges.csv", lambda fit: fit.tables["calls"]["start"][0] == 100_000)
case("cnv", "cnv/cnvkit_y.cnr", changed(("chr2", 0), ("chrY", 0)), sex="male", reference_sex="female")


def commonest(*wanted, within=0.001):
    def is_right(result):
        found = result.tables["frequencies"]["frequency"].sort(descending=True)
        return near(found.head(len(wanted)), wanted, within)

    return is_right


def allele(name, wanted, within=0.001, table="frequencies"):
    return lambda fit: near(fit.tables[table].filter(allele=name)["frequency"].head(1), [wanted], within)


def loci(*names):
    return lambda fit: fit.tables["loci"]["locus"].to_list() == list(names)


def count_of(table, wanted):
    return lambda fit: fit.tables[table].height == wanted


def likeliest_pairs(result):
    phases = result.tables["phases"].unique("id", keep="first")
    return {id: pair for id, *pair in phases.select("id", "haplotype_1", "haplotype_2").rows()}


def keeps_given_phases(result):
    lines = (FOLDER / "genotypes/partly_phased.vcf").read_text().splitlines()
    header, *records = (line.split("\t") for line in lines if not line.startswith("##"))
    pairs = likeliest_pairs(result)
    for at, id in enumerate(header[9:], 9):
        given = {
            place: [each[3 + int(side)] for side in each[at][:3].split("|")]
            for place, each in enumerate(records)
            if "|" in each[at]
        }
        found = [[haplotype.split("~")[place] for place in given] for haplotype in pairs[id]]
        if given and sorted(found) != sorted(map(list, zip(*given.values(), strict=True))):
            return False
    return True


def can_be_inherited(result):
    pairs, people = likeliest_pairs(result), (FOLDER / "genotypes/trios.ped").read_text().splitlines()
    trios = [
        (pairs[each[1]], pairs[each[2]], pairs[each[3]]) for each in map(str.split, people) if each[2] != "0"
    ]
    return all(
        (one in father and two in mother) or (two in father and one in mother)
        for (one, two), father, mother in trios
    )


def in_equilibrium(result):
    return result.tables["goodness_of_fit"].select(pl.coalesce("exact_p_value", "p_value")).item() > 0.05


def haplotypes(name, expected, beside=None, **options):
    case("haplotypes", f"genotypes/{name}", expected, beside, **options)


haplotypes("blank_homozygote/typings.csv", Refused("blank_allele"))
haplotypes("blank_homozygote/typings.csv", commonest(0.4917), blank_allele="homozygous")
haplotypes("blank_homozygote/written_twice.csv", commonest(0.4917))
for name in "typings.csv", "gl.tsv":
    haplotypes(f"drb345_absent/{name}", commonest(0.23, 0.2275, 0.2275, 0.205, 0.11))
for name in "nnnn", "gl_caret":
    haplotypes(f"drb345_{name}.csv", commonest(0.25, 0.25, 0.25, 0.25))
for name in "glsc_no_header/s.glc", "glsc_no_header/with_header.glc":
    haplotypes(name, commonest(0.4125))
haplotypes("glsc.csv", commonest(0.5, 0.5))
haplotypes(
    "gl_question.csv", lambda fit: not fit.tables["frequencies"]["haplotype"].str.contains(r"\?").any()
)
haplotypes("mac_codes/g.csv", Refused("codes"))
haplotypes(
    "mac_codes/g.csv", lambda fit: "02:AB" not in fit.tables["alleles"]["allele"], {"codes": b"AB\t01/02\n"}
)
haplotypes("hla_mixed_resolution.csv", commonest(0.066, within=0.003))
haplotypes("hla_3pct_allele_lists.csv.gz", commonest(0.0647))
for name in "multi.vcf", "multi_split.vcf":
    haplotypes(name, allele("A", 0.615, table="alleles"))
haplotypes("x23.ped", allele("A", 0.431, table="alleles"), {"map": "x23.map"})
haplotypes("male_x.raw", Refused("inheritance"))
haplotypes("y.ped", commonest(0.5), {"map": "y.map"})
haplotypes("neg.bed", loci("b"), {"bim": "neg.bim", "fam": "neg.fam"})
haplotypes("cattle23.vcf", count_of("loci", 2), region="23:1-1000")
haplotypes("cut_at_block.vcf.gz", Refused("truncated"))
haplotypes("all_missing.vcf", count_of("loci", 2))
haplotypes("untyped_locus/g.csv", loci("A", "B"))
haplotypes("v44.vcf", lambda fit: fit.fit.stop_reason == "converged")
haplotypes("half.vcf", count_of("loci", 1), loci=["rs9"])
haplotypes("haploview_info/s.ped", commonest(0.5833), {"map": "s.info"})
haplotypes("hapmap_dump/s.hmp", commonest(7 / 12))
haplotypes("pop_metadata_same_width/s8.pop", loci("A", "B", "C"))
for name in "s.pop", "plain.tsv":
    haplotypes(f"pop_metadata_same_width/{name}", commonest(0.4125))
haplotypes("partly_phased.vcf", keeps_given_phases)
haplotypes("trios.ped", can_be_inherited, {"map": "trios.map"})
haplotypes("casecontrol.csv", lambda fit: "05~03~03" in fit.headline, group_column="status")
case("alleles", "genotypes/alleles_two_columns/g.csv", allele("C", 21 / 36))
case("alleles", "genotypes/hwe_60_alleles.csv", in_equilibrium, system="codominant")
case("alleles", "genotypes/xg.csv", Refused("inheritance"), system="recessive")
case("alleles", "genotypes/xg.csv", allele("A", 0.66, 0.02), system="recessive", inheritance="x_linked")
case(
    "alleles", "genotypes/g6pd.csv", commonest(0.8, within=0.02), system="codominant", inheritance="x_linked"
)
case("alleles", "genotypes/inbred_recessive.csv", allele("a", 0.01), system="recessive", inbreeding=0.03)
case("alleles", "genotypes/lims_one_column.csv", commonest(0.65, 0.6, 0.4, 0.28, 0.07, within=0.02))
case("abo", "tables/somme.csv", count_of("goodness_of_fit", 5))
case("abo", "tables/towns_as_columns.csv", count_of("goodness_of_fit", 4))
case("abo", "tables/formula_zero.xlsx", Refused("formula"))
case("haplotypes", "tables/hla_general.xlsx", Refused("time"))
case("haplotypes", "tables/zero_format.xlsx", lambda fit: "201" not in fit.tables["alleles"]["allele"])


def counts(wanted, table="abundance", within=0.5):
    return lambda fit: near(fit.tables[table]["count"].head(len(wanted)), wanted, within)


def transcripts(name, expected, beside, **options):
    case("transcripts", f"transcripts/{name}", expected, beside, **options)


KALLISTO = {"names": "transcripts.txt"}
transcripts(
    "empty_cell/matrix.ec",
    lambda fit: near(fit.tables["fits"]["reads"], [6, 0, 5], 0),
    KALLISTO | {"counts": "tcc_empty_cell.mtx"},
    length_correction=False,
)
transcripts(
    "gene_map_versions/matrix.ec",
    counts([450, 200], "genes"),
    KALLISTO | {"counts": "tcc.mtx", "lengths": "lengths.tsv", "genes": "t2g_noversion.csv"},
)
transcripts(
    "rsem_zero_length/matrix.ec",
    counts([300, 150, 0]),
    KALLISTO | {"counts": "tcc_nob.mtx", "lengths": "s.isoforms.results"},
)
transcripts(
    "salmon2_decoy/eq_classes.txt", counts([100], "genes"), {"lengths": "quant.sf", "genes": "../map.gtf"}
)
for name in "eq_classes.txt", "eq_classes_as_salmon1.txt":
    transcripts(f"salmon2_bias/{name}", counts([762], within=1), {"lengths": "quant.sf"})


def outcome(client, scratch, kind, path, expected, beside, options):
    """Whether it is right, and what the service said."""
    path = FOLDER / path
    input = path
    if beside:
        input = {{"transcripts": "classes"}.get(kind, "genotypes"): path}
        for name, file in beside.items():
            input[name] = scratch / name if isinstance(file, bytes) else path.parent / file
            if isinstance(file, bytes):
                input[name].write_bytes(file)
    if "model_from" in options:
        options = {"model_from": client.fit(kind, FOLDER / options["model_from"])}
    try:
        result = client.fit(kind, input, **options)
    except lateo.LateoError as refusal:
        return isinstance(expected, Refused) and expected.words in str(refusal), str(refusal)
    return not isinstance(expected, Refused) and expected(result), result.headline


def main():
    cases, wrong = [each for each in CASES if each[1].startswith(tuple(sys.argv[1:]) or "")], 0
    with warm_service(warm=False) as service, lateo.Client(service.url, service.key) as client:
        for each in cases:
            is_right, said = outcome(client, service.folder, *each)
            wrong += not is_right
            print(f"ok     {each[1]}" if is_right else f"WRONG  {each[1]}: {said}", flush=True)
    sys.exit(f"{wrong} of {len(cases)} are wrong" if wrong else 0)


if __name__ == "__main__":
    main()
