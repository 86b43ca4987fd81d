"""Every work that a methods paragraph may cite. Check a new entry against a source before adding it."""

from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True)
class Reference:
    """In a sentence it reads as its authors and year."""

    authors: str
    year: int
    title: str
    source: str
    doi: str | None = None

    def __str__(self) -> str:
        names = [author.rsplit(" ", 1)[0] for author in self.authors.split(", ")]
        return f"{' and '.join(names) if len(names) < 3 else f'{names[0]} et al.'} {self.year}"

    @property
    def in_full(self) -> str:
        link = f" https://doi.org/{quote(self.doi, safe='/():;')}" if self.doi else ""
        return f"{self.authors} ({self.year}). {self.title}. {self.source}.{link}"


_JRSS = "Journal of the Royal Statistical Society, Series B"

ALEXANDER = Reference(
    "Alexander DH, Novembre J, Lange K",
    2009,
    "Fast model-based estimation of ancestry in unrelated individuals",
    "Genome Research 19:1655–1664",
    "10.1101/gr.094052.109",
)
BAUM = Reference(
    "Baum LE, Petrie T, Soules G, Weiss N",
    1970,
    "A maximization technique occurring in the statistical analysis of probabilistic functions of Markov "
    "chains",
    "Annals of Mathematical Statistics 41:164–171",
    "10.1214/aoms/1177697196",
)
BEAL = Reference(
    "Beal MJ",
    2003,
    "Variational algorithms for approximate Bayesian inference",
    "PhD thesis, University College London",
)
BIERNACKI = Reference(
    "Biernacki C, Celeux G, Govaert G",
    2000,
    "Assessing a mixture model for clustering with the integrated completed likelihood",
    "IEEE Transactions on Pattern Analysis and Machine Intelligence 22:719–725",
    "10.1109/34.865189",
)
BISHOP = Reference("Bishop CM", 2006, "Pattern Recognition and Machine Learning", "Springer")
BRAY = Reference(
    "Bray NL, Pimentel H, Melsted P, Pachter L",
    2016,
    "Near-optimal probabilistic RNA-seq quantification",
    "Nature Biotechnology 34:525–527",
    "10.1038/nbt.3519",
)
CAFFO = Reference(
    "Caffo BS, Jank W, Jones GL",
    2005,
    "Ascent-based Monte Carlo expectation–maximization",
    f"{_JRSS} 67:235–251",
    "10.1111/j.1467-9868.2005.00499.x",
)
CELEUX = Reference(
    "Celeux G, Govaert G",
    1995,
    "Gaussian parsimonious clustering models",
    "Pattern Recognition 28:781–793",
    "10.1016/0031-3203(94)00125-6",
)
CEPPELLINI = Reference(
    "Ceppellini R, Siniscalco M, Smith CA",
    1955,
    "The estimation of gene frequencies in a random-mating population",
    "Annals of Human Genetics 20:97–115",
    "10.1111/j.1469-1809.1955.tb01360.x",
)
DEMPSTER = Reference(
    "Dempster AP, Laird NM, Rubin DB",
    1977,
    "Maximum likelihood from incomplete data via the EM algorithm (with discussion)",
    f"{_JRSS} 39:1–38",
    "10.1111/j.2517-6161.1977.tb01600.x",
)
DUNN = Reference(
    "Dunn PK, Smyth GK",
    1996,
    "Randomized quantile residuals",
    "Journal of Computational and Graphical Statistics 5:236–244",
    "10.1080/10618600.1996.10474708",
)
EFRON = Reference(
    "Efron B",
    1979,
    "Bootstrap methods: another look at the jackknife",
    "Annals of Statistics 7:1–26",
    "10.1214/aos/1176344552",
)
EXCOFFIER = Reference(
    "Excoffier L, Slatkin M",
    1995,
    "Maximum-likelihood estimation of molecular haplotype frequencies in a diploid population",
    "Molecular Biology and Evolution 12:921–927",
    "10.1093/oxfordjournals.molbev.a040269",
)
FEARNHEAD = Reference(
    "Fearnhead P, Clifford P",
    2003,
    "On-line inference for hidden Markov models via particle filters",
    f"{_JRSS} 65:887–899",
    "10.1111/1467-9868.00421",
)
GARCIA_ERILL = Reference(
    "Garcia-Erill G, Albrechtsen A",
    2020,
    "Evaluation of model fit of inferred admixture proportions",
    "Molecular Ecology Resources 20:936–949",
    "10.1111/1755-0998.13171",
)
GUO = Reference(
    "Guo SW, Thompson EA",
    1992,
    "Performing the exact test of Hardy-Weinberg proportion for multiple alleles",
    "Biometrics 48:361–372",
    "10.2307/2532296",
)
GIORDANO = Reference(
    "Giordano R, Broderick T, Jordan MI",
    2015,
    "Linear response methods for accurate covariance estimates from mean field variational Bayes",
    "Advances in Neural Information Processing Systems 28",
)
HEDRICK = Reference(
    "Hedrick PW", 1987, "Gametic disequilibrium measures: proceed with caution", "Genetics 117:331–341"
)
KORN = Reference(
    "Korn EL, Graubard BI",
    1998,
    "Confidence intervals for proportions with small expected number of positive counts estimated from "
    "survey data",
    "Survey Methodology 24:193–201",
)
LAKE = Reference(
    "Lake SL, Lyon H, Tantisira K, Silverman EK, Weiss ST, Laird NM, Schaid DJ",
    2003,
    "Estimation and tests of haplotype-environment interaction when linkage phase is ambiguous",
    "Human Heredity 55:56–65",
)
LEWONTIN = Reference(
    "Lewontin RC",
    1964,
    "The interaction of selection and linkage. I. General considerations; heterotic models",
    "Genetics 49:49–67",
    "10.1093/genetics/49.1.49",
)
LI_DEWEY = Reference(
    "Li B, Dewey CN",
    2011,
    "RSEM: accurate transcript quantification from RNA-Seq data with or without a reference genome",
    "BMC Bioinformatics 12:323",
    "10.1186/1471-2105-12-323",
)
LI_STEPHENS = Reference(
    "Li N, Stephens M",
    2003,
    "Modeling linkage disequilibrium and identifying recombination hotspots using single-nucleotide "
    "polymorphism data",
    "Genetics 165:2213–2233",
    "10.1093/genetics/165.4.2213",
)
LOUIS = Reference(
    "Louis TA",
    1982,
    "Finding the observed information matrix when using the EM algorithm",
    f"{_JRSS} 44:226–233",
    "10.1111/j.2517-6161.1982.tb01203.x",
)
MCQUARRIE = Reference(
    "McQuarrie AD",
    1999,
    "A small-sample correction for the Schwarz SIC model selection criterion",
    "Statistics & Probability Letters 44:79–86",
    "10.1016/S0167-7152(98)00294-6",
)
NEWCOMBE = Reference(
    "Newcombe RG",
    1998,
    "Interval estimation for the difference between independent proportions: comparison of eleven methods",
    "Statistics in Medicine 17:873–890",
    "10.1002/(SICI)1097-0258(19980430)17:8<873::AID-SIM779>3.0.CO;2-I",
)
OAKES = Reference(
    "Oakes D",
    1999,
    "Direct calculation of the information matrix via the EM algorithm",
    f"{_JRSS} 61:479–482",
    "10.1111/1467-9868.00188",
)
PATRO = Reference(
    "Patro R, Duggal G, Love MI, Irizarry RA, Kingsford C",
    2017,
    "Salmon provides fast and bias-aware quantification of transcript expression",
    "Nature Methods 14:417–419",
    "10.1038/nmeth.4197",
)
RABINER = Reference(
    "Rabiner LR",
    1989,
    "A tutorial on hidden Markov models and selected applications in speech recognition",
    "Proceedings of the IEEE 77:257–286",
    "10.1109/5.18626",
)
SCHAID = Reference(
    "Schaid DJ, Rowland CM, Tines DE, Jacobson RM, Poland GA",
    2002,
    "Score tests for association between traits and haplotypes when linkage phase is ambiguous",
    "American Journal of Human Genetics 70:425–434",
)
SCHWARZ = Reference(
    "Schwarz G",
    1978,
    "Estimating the dimension of a model",
    "Annals of Statistics 6:461–464",
    "10.1214/aos/1176344136",
)
SPIELMAN = Reference(
    "Spielman RS, McGinnis RE, Ewens WJ",
    1993,
    "Transmission test for linkage disequilibrium: the insulin gene region and insulin-dependent diabetes "
    "mellitus (IDDM)",
    "American Journal of Human Genetics 52:506–516",
)
TANG = Reference(
    "Tang H, Peng J, Wang P, Risch NJ",
    2005,
    "Estimation of individual admixture: analytical and study design considerations",
    "Genetic Epidemiology 28:289–301",
    "10.1002/gepi.20064",
)
THOMSON = Reference(
    "Thomson G, Single RM",
    2014,
    "Conditional asymmetric linkage disequilibrium (ALD): extending the biallelic r2 measure",
    "Genetics 198:321–331",
    "10.1534/genetics.114.165266",
)
VAN_LOO = Reference(
    "Van Loo P, Nordgard SH, Lingjærde OC, et al.",
    2010,
    "Allele-specific copy number analysis of tumors",
    "Proceedings of the National Academy of Sciences 107:16910–16915",
    "10.1073/pnas.1009843107",
)
VARADHAN = Reference(
    "Varadhan R, Roland C",
    2008,
    "Simple and globally convergent methods for accelerating the convergence of any EM algorithm",
    "Scandinavian Journal of Statistics 35:335–353",
    "10.1111/j.1467-9469.2007.00585.x",
)
VITERBI = Reference(
    "Viterbi AJ",
    1967,
    "Error bounds for convolutional codes and an asymptotically optimum decoding algorithm",
    "IEEE Transactions on Information Theory 13:260–269",
    "10.1109/TIT.1967.1054010",
)
WESTFALL = Reference(
    "Westfall PH, Young SS",
    1993,
    "Resampling-based multiple testing: examples and methods for p-value adjustment",
    "Wiley, New York",
)
WIGGINTON = Reference(
    "Wigginton JE, Cutler DJ, Abecasis GR",
    2005,
    "A note on exact tests of Hardy-Weinberg equilibrium",
    "American Journal of Human Genetics 76:887–893",
    "10.1086/429864",
)


def cited_in(paragraph: str) -> list[str]:
    """The full references that a paragraph cites, in alphabetical order."""
    works = (each for each in globals().values() if isinstance(each, Reference))
    return sorted(work.in_full for work in works if str(work) in paragraph)
