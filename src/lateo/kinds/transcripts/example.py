"""A small made-up experiment: six genes, one of them with two transcripts that no read tells apart."""

from typing import Any

_LENGTHS = {
    "ALPHA": (2400, 1900, 1100),
    "BETA": (3100, 2800),
    "GAMMA": (1500, 1500, 900),
    "DELTA": (4200, 2600, 1300),
    "EPSILON": (800,),
    "ZETA": (1700, 1200),
}
# For each gene, the reads that fit each set of its isoforms.
_READS = {
    "ALPHA": {"1": 34, "2": 12, "12": 41, "13": 6, "123": 30},
    "BETA": {"1": 15, "2": 22, "12": 38},
    "GAMMA": {"12": 19, "3": 16, "123": 21},
    "DELTA": {"1": 27, "2": 2, "3": 9, "12": 25, "123": 14},
    "EPSILON": {"1": 46},
    "ZETA": {"1": 3, "2": 1, "12": 4},
}
_FRAGMENT = 200


def _request() -> dict[str, Any]:
    reads = [
        [f"{gene}-20{isoform}" for isoform in isoforms]
        for gene, classes in _READS.items()
        for isoforms, count in classes.items()
        for _ in range(count)
    ]
    transcripts = [
        (f"{gene}-20{isoform}", gene, length)
        for gene, lengths in _LENGTHS.items()
        for isoform, length in enumerate(lengths, 1)
    ]
    return {
        "input": {
            "assignments": [
                {"read_id": f"r{read}", "transcript_id": name}
                for read, names in enumerate(reads, 1)
                for name in names
            ],
            "lengths": [
                {"transcript_id": name, "length": length, "effective_length": length - _FRAGMENT + 1}
                for name, _, length in transcripts
            ],
            "genes": [{"transcript_id": name, "gene_id": gene} for name, gene, _ in transcripts],
        },
        "label": "Six made-up genes",
    }


EXAMPLE = _request()
