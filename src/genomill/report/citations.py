"""The papers that the methods paragraphs cite, by the words that cite them."""

_PAPERS = {
    "Anderson 2001": (
        "Anderson MJ (2001). A new method for non-parametric multivariate analysis of variance. "
        "Austral Ecology 26:32-46. doi:10.1111/j.1442-9993.2001.01070.pp.x"
    ),
    "Anderson 2006": (
        "Anderson MJ (2006). Distance-based tests for homogeneity of multivariate dispersions. "
        "Biometrics 62:245-253. doi:10.1111/j.1541-0420.2005.00440.x"
    ),
    "Bowers et al. 2017": (
        "Bowers RM et al. (2017). Minimum information about a single amplified genome (MISAG) and "
        "a metagenome-assembled genome (MIMAG) of bacteria and archaea. "
        "Nature Biotechnology 35:725-731. doi:10.1038/nbt.3893"
    ),
    "Choi et al. 2019": (
        "Choi I et al. (2019). Libra: scalable k-mer-based tool for massive all-vs-all metagenome "
        "comparisons. GigaScience 8:giy165. doi:10.1093/gigascience/giy165"
    ),
    "Firth 1993": (
        "Firth D (1993). Bias reduction of maximum likelihood estimates. "
        "Biometrika 80:27-38. doi:10.1093/biomet/80.1.27"
    ),
    "Graffelman and Weir 2016": (
        "Graffelman J, Weir BS (2016). Testing for Hardy-Weinberg equilibrium at biallelic genetic "
        "markers on the X chromosome. Heredity 116:558-568. doi:10.1038/hdy.2016.20"
    ),
    "Larralde and Zeller 2023": (
        "Larralde M, Zeller G (2023). PyHMMER: a Python library binding to HMMER for efficient "
        "sequence analysis. Bioinformatics 39:btad214. doi:10.1093/bioinformatics/btad214"
    ),
    "Lawlor et al. 2018": (
        "Lawlor B et al. (2018). Field of genes: using Apache Kafka as a bioinformatic data "
        "repository. GigaScience 7:giy036. doi:10.1093/gigascience/giy036"
    ),
    "Lee et al. 2016": (
        "Lee I et al. (2016). OrthoANI: an improved algorithm and software for calculating average "
        "nucleotide identity. International Journal of Systematic and Evolutionary Microbiology "
        "66:1100-1103. doi:10.1099/ijsem.0.000760"
    ),
    "Léonard et al. 2021": (
        "Léonard RR et al. (2021). ToRQuEMaDA: tool for retrieving queried Eubacteria, metadata "
        "and dereplicating assemblies. PeerJ 9:e11348. doi:10.7717/peerj.11348"
    ),
    "Manichaikul et al. 2010": (
        "Manichaikul A et al. (2010). Robust relationship inference in genome-wide association "
        "studies. Bioinformatics 26:2867-2873. doi:10.1093/bioinformatics/btq559"
    ),
    "Mölder et al. 2021": (
        "Mölder F et al. (2021). Sustainable data analysis with Snakemake. "
        "F1000Research 10:33. doi:10.12688/f1000research.29032.2"
    ),
    "Olm et al. 2017": (
        "Olm MR et al. (2017). dRep: a tool for fast and accurate genomic comparisons that enables "
        "improved genome recovery from metagenomes through de-replication. "
        "The ISME Journal 11:2864-2868. doi:10.1038/ismej.2017.126"
    ),
    "Ondov et al. 2016": (
        "Ondov BD et al. (2016). Mash: fast genome and metagenome distance estimation using "
        "MinHash. Genome Biology 17:132. doi:10.1186/s13059-016-0997-x"
    ),
    "Piñeiro et al. 2020": (
        "Piñeiro C et al. (2020). VeryFastTree: speeding up the estimation of phylogenies for "
        "large alignments through parallelization and vectorization strategies. "
        "Bioinformatics 36:4658-4659. doi:10.1093/bioinformatics/btaa582"
    ),
    "Roux et al. 2019": (
        "Roux S et al. (2019). Minimum Information about an Uncultivated Virus Genome (MIUViG). "
        "Nature Biotechnology 37:29-37. doi:10.1038/nbt.4306"
    ),
    "Wigginton et al. 2005": (
        "Wigginton JE et al. (2005). A note on exact tests of Hardy-Weinberg equilibrium. "
        "American Journal of Human Genetics 76:887-893. doi:10.1086/429864"
    ),
    "Wu et al. 2011": (
        "Wu MC et al. (2011). Rare-variant association testing for sequencing data with the "
        "sequence kernel association test. American Journal of Human Genetics 89:82-93. "
        "doi:10.1016/j.ajhg.2011.05.029"
    ),
}


def cited_in(text: str) -> list[str]:
    """The full references of a text, in alphabetical order."""
    return [reference for citation, reference in _PAPERS.items() if citation in text]
