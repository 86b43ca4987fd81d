"""The built-in systems, and the ways in which people write their phenotypes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from itertools import combinations_with_replacement

from lateo.errors import InputError
from lateo.kinds.alleles.system import System, check_size, define

_SIGN = r"(?P<positive>\+(?:ve)?|pos(?:itive?)?)|[-−–](?:ve)?|neg(?:ative?)?"
_RH = rf"(?:rh[\s_]*)?(?:\(?d\)?)?[\s_:]*(?:{_SIGN})\.?"
_GROUP = r"(?:(?:blood)?[\s_]*(?:group|type)[\s_:]*)?(?P<group>a[12]?b?|b|o|0)"
_BLOOD_GROUP = re.compile(rf"{_GROUP}(?:[\s_,/-]*\(?{_RH}\)?)?", re.IGNORECASE)
_RH_TYPE = re.compile(rf"(?:{_GROUP}[\s_,/-]*)?\(?{_RH}\)?", re.IGNORECASE)
_MISSING = frozenset({"", "na", "n/a", "nan", "?", "-", ".", "0", "unknown"})


class Naming(ABC):
    """Turns a label as it was written into the name of a phenotype."""

    advice: str
    names: Collection[str] = ()

    @abstractmethod
    def phenotype(self, label: str) -> str | None: ...

    @abstractmethod
    def system(self, seen: Collection[str]) -> System:
        """The system that these phenotypes belong to."""

    def recognises(self, label: str) -> bool:
        """Whether the label is a phenotype even out of context, as when looking for the right column."""
        return self.phenotype(label) is not None


class Listed(Naming):
    """A system whose phenotypes are known beforehand. Case is ignored where it tells nothing apart."""

    def __init__(self, system: System, respell: Callable[[str], str] = lambda label: label) -> None:
        self._system, self._respell = system, respell
        self.names = system.phenotypes
        self.advice = f"The phenotypes are {', '.join(list(self.names)[:30])}."
        self._by_lower_case: dict[str, str | None] = {}
        for name in self.names:
            self._by_lower_case[name.lower()] = None if name.lower() in self._by_lower_case else name

    def phenotype(self, label: str) -> str | None:
        return label if label in self.names else self._by_lower_case.get(self._respell(label).lower())

    def system(self, seen: Collection[str]) -> System:
        return self._system


class Codominant(Naming):
    """A marker whose alleles are those in the data. A null allele makes a heterozygote look homozygous."""

    def __init__(self, with_null: bool) -> None:
        self._with_null = with_null
        self.advice = "Write a genotype as two alleles with a slash, such as 12/14." + (
            " Write `null` where no allele shows." if with_null else ""
        )

    def phenotype(self, label: str) -> str | None:
        if self._with_null and label.lower() in ("null", "null/null"):
            return "null"
        alleles = [allele.strip() for allele in re.split(r"[/|]", label)]
        if label.lower() in _MISSING or len(alleles) > 2:
            return None
        if any(allele.lower() in _MISSING - {"0"} or allele.lower() == "null" for allele in alleles):
            return None
        if len(alleles) == 1:
            alleles = list(label) if re.fullmatch("[A-Za-z]{2}", label) else alleles * 2
        return "/".join(sorted(alleles, key=_natural))

    def recognises(self, label: str) -> bool:
        plain = label == "null" or re.fullmatch(r"[^/|]+[/|][^/|]+|[A-Z]{2}|Aa|aa", label)
        return bool(plain) and label != "ID" and super().recognises(label)

    def system(self, seen: Collection[str]) -> System:
        alleles = sorted(
            {allele for name in seen if name != "null" for allele in name.split("/")}, key=_natural
        )
        check_size(len(alleles), "/input/counts")
        null = len(alleles)
        phenotypes = {
            f"{alleles[first]}/{alleles[second]}": [(first, second)]
            + [(first, null)] * (self._with_null and first == second)
            for first, second in combinations_with_replacement(range(len(alleles)), 2)
        }
        if self._with_null:
            return System([*alleles, "null"], phenotypes | {"null": [(null, null)]})
        return System(alleles, phenotypes)


def _natural(allele: str) -> tuple[float, str]:
    return float(allele) if re.fullmatch(r"\d+(\.\d+)?", allele) else float("inf"), allele


def _blood_group(label: str) -> str:
    match = _BLOOD_GROUP.fullmatch(label)
    return match["group"].replace("0", "O") if match else label


def _rh_type(label: str) -> str:
    match = _RH_TYPE.fullmatch(label)
    return label if not match else "positive" if match["positive"] else "negative"


def _trait(label: str) -> str:
    return {"affected": "recessive", "unaffected": "dominant"}.get(label.lower(), label)


def _system(alleles: str, **phenotypes: str) -> System:
    return define({name: genotypes.split() for name, genotypes in phenotypes.items()}, alleles.split())


BUILT_IN: dict[str, Naming] = {
    "ABO": Listed(_system("A B O", A="A/A A/O", B="B/B B/O", AB="A/B", O="O/O"), _blood_group),
    "A1A2BO": Listed(
        _system(
            "A1 A2 B O", A1="A1/A1 A1/A2 A1/O", A2="A2/A2 A2/O", B="B/B B/O", A1B="A1/B", A2B="A2/B", O="O/O"
        ),
        _blood_group,
    ),
    "RhD": Listed(_system("D d", positive="D/D D/d", negative="d/d"), _rh_type),
    "MN": Listed(
        _system("M N", M="M/M", MN="M/N", N="N/N"), lambda label: "".join(sorted(set(label.upper()) - {"/"}))
    ),
    # Typed with anti-M, anti-N and anti-S, so S hides s.
    "MNSs": Listed(
        _system(
            "MS Ms NS Ns",
            MS="MS/MS MS/Ms",
            Ms="Ms/Ms",
            MNS="MS/NS MS/Ns Ms/NS",
            MNs="Ms/Ns",
            NS="NS/NS NS/Ns",
            Ns="Ns/Ns",
        )
    ),
    "recessive": Listed(_system("A a", dominant="A/A A/a", recessive="a/a"), _trait),
    "codominant": Codominant(with_null=False),
    "codominant_null": Codominant(with_null=True),
}


def built_in(name: str) -> Naming:
    for known, naming in BUILT_IN.items():
        if known.lower() == name.lower():
            return naming
    raise InputError(
        f"system: There is no system '{name}'. Choose from {', '.join(BUILT_IN)}.", "/options/system"
    )
