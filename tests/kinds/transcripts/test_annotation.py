import gzip
import io
import zipfile
from functools import partial

import numpy as np
import pytest
from scipy import stats

from lateo.errors import InputError
from tests.kinds.transcripts.test_input import (
    BEST,
    KALLISTO,
    LENGTHS,
    MARKET,
    READS,
    SALMON,
    changed,
    fit_texts,
)
from tests.kinds.transcripts.twins import counts_of
from tests.notices import codes


@pytest.fixture
def fit(tmp_path):
    return partial(fit_texts, tmp_path)


def features(*rows):
    return "".join(f"1\tsource\t{kind}\t1\t90\t.\t+\t.\t{attributes}\n" for kind, attributes in rows)


GTF = "#!genome-build made-up\n" + features(
    ("gene", 'gene_id "g"; transcript_id "";'),
    ("transcript", 'gene_id "g"; transcript_id "A"; transcript_version "1"; ref_gene_id "x";'),
    ("exon", 'gene_id "g"; transcript_id "A";'),
    ("exon", 'ref_gene_id "x"; transcript_id "B.2"; gene_id "g"'),
    ("exon", "gene_id h; transcript_id C;"),
)
MAPS = {
    "without versions": "TXNAME,GENEID\nA,g\nB,g\nC,h\n",
    "other versions": "A.7\tg\nB.3\tg\nC.1\th\n",
    "GTF": GTF,
    "GTF, gzipped on Windows": gzip.compress(GTF.replace("\n", "\r\n").encode()),
    "Ensembl's GFF3": "##gff-version 3\n"
    + features(
        ("gene", "ID=gene:g;gene_id=g"),
        ("mRNA", "ID=transcript:A;Parent=gene:g;transcript_id=A"),
        ("exon", "ID=C;Parent=transcript:A"),
        ("lnc_RNA", "ID=transcript:B;Parent=gene:g"),
        ("mRNA", "ID=transcript:C;Parent=gene:%68"),
    )
    + "###\n##FASTA\n>1\nACGT\n",
    "NCBI's GFF3": features(
        ("mRNA", "ID=rna-A.1;Parent=gene-g;gene=g;transcript_id=A.1"),
        ("mRNA", "ID=rna-A.1-2;Parent=gene-g-2;gene=g;transcript_id=A.1"),
        ("mRNA", "ID=rna-B.2;Parent=gene-g;gene=g;transcript_id=B.2"),
        ("mRNA", "ID=C;Parent=h"),
    ),
}


@pytest.mark.parametrize("genes", MAPS.values(), ids=MAPS)
def test_every_form_of_gene_map_gives_the_same_genes(fit, genes):
    result = fit(SALMON | {"genes": genes})
    assert result.tables["genes"]["gene_id"].to_list() == ["g", "h"]
    assert result.tables["genes"]["count"].to_list() == pytest.approx([BEST[:2].sum(), BEST[2]], abs=1e-3)
    assert codes(result) == {"names_matched"}


@pytest.mark.parametrize("texts", [SALMON, KALLISTO, READS])
def test_lengths_are_matched_across_versions_and_fields(fit, texts):
    result = fit(changed(changed(texts, "lengths", "A.1|G1|", "A.1"), "lengths", "B.2", "B"))
    assert counts_of(result) == pytest.approx(BEST, abs=1e-3)
    assert codes(result) == {"names_matched"}


def test_a_suffix_that_tells_isoforms_apart_is_no_version(fit):
    plant = KALLISTO | {"names": "AT1.1\nAT1.2\nC\n"}
    with pytest.raises(InputError, match=r"'AT1\.2' has no length"):
        fit(plant | {"lengths": "name,length\nAT1.1,900\nAT1.3,500\nC,800\n"})
    result = fit(
        {**plant, "lengths": "name,effective_length\nAT1.1,9\nAT1.2,5\nC,8\n", "genes": "AT1.1,g\nC,h\n"}
    )
    assert result.tables["genes"]["gene_id"].to_list() == ["g", "AT1.2", "h"]


@pytest.mark.parametrize(
    ("genes", "row", "words"),
    [
        (GTF + "1\tsource\texon\t1", 7, "nine fields"),
        (GTF + features(("exon", 'gene_id "k"; transcript_id "C";')), 7, "another gene in row 6"),
        (features(("gene", 'gene_id "g";')), None, "No line has"),
    ],
)
def test_a_faulty_annotation_is_named(fit, genes, row, words):
    with pytest.raises(InputError, match=words) as raised:
        fit(SALMON | {"genes": genes})
    assert raised.value.row == row


def test_an_effective_length_of_zero_takes_only_reads_that_fit_nothing_else(fit):
    rsem = changed(KALLISTO, "lengths", "800", "0.00")
    shared = fit(rsem | {"counts": "1\t6\n4\t4\n"})
    assert counts_of(shared) == pytest.approx([6, 4, 0], abs=1e-6)
    assert not shared.warnings
    own = fit(rsem | {"counts": "1\t6\n4\t4\n3\t5\n"})
    assert counts_of(own) == pytest.approx([6, 4, 5], abs=1e-6)
    assert own.tables["abundance"]["tpm"].to_list() == pytest.approx([3e6 / 7, 4e6 / 7, 0])
    assert codes(own) == {"zero_effective_length"}


def test_stated_fragments_give_effective_lengths(fit):
    result = fit(
        KALLISTO | {"lengths": "name,length\nA.1,1199\nB.2,210\nC,999\n"}, fragment_mean=200, fragment_sd=20
    )
    short = 211 - stats.truncnorm(-np.inf, 10.5 / 20, 200, 20).mean()
    assert result.tables["abundance"]["effective_length"].to_list() == pytest.approx(
        [1000, short, 800], abs=0.01
    )


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("s1/quant.sf", "")
    return content.getvalue()


@pytest.mark.parametrize(
    ("texts", "key", "words"),
    [
        (READS | {"assignments": gzip.compress(b"BAM\1\0\0\xff\xfe")}, "assignments", "as `alignments`"),
        ({"assignments": "@HD\tVN:1.6\n"}, "assignments", "as `alignments`"),
        ({"assignments": SALMON["classes"]}, "assignments", "as `classes`"),
        ({"alignments": READS["assignments"]}, "alignments", "as `assignments`"),
        ({"classes": zipped()}, "classes", "as `quantifications`"),
        ({"quantifications": SALMON["classes"]}, "quantifications", "as `classes`"),
        (SALMON | {"lengths": GTF}, "lengths", "as `genes`"),
        (KALLISTO | {"classes": MARKET}, "classes", "as `counts`"),
        ({"classes": "Name\tLength\tEffectiveLength\tTPM\n"}, "classes", "as `lengths`, beside"),
        ({"alignments": "@r1\nACGT\n+\nFFFF\n", "genes": LENGTHS}, "alignments", "Align the reads"),
    ],
)
def test_a_file_under_the_wrong_name_is_pointed_to_the_right_one(fit, texts, key, words):
    with pytest.raises(InputError, match=words) as raised:
        fit(texts)
    assert raised.value.pointer == f"/input/{key}"
