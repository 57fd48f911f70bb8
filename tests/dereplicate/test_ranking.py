import re

import numpy as np
import pytest
from pydantic import ValidationError
from scipy.stats import rankdata

from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.ranking import rank_genomes
from genomill.errors import GenomillError
from genomill.genomes.columns import Genome, Genomes
from genomill.genomes.simulate import cut, fasta_bytes, mutate, random_genome, write_genome
from tests.in_process import dereplicated, write_families
from tests.real_genomes import contigs_of, genome_path, mag_path, sample_of
from tests.support import ROOT, shared_data

RNG = np.random.default_rng(0)
USUAL = {
    "total_length": 3e6,
    "total_length_1000bp": 3e6,
    "largest_contig": 1e6,
    "n50": 1e5,
    "n_per_100kbp": 0,
}
CHECKED = {"checks": ["rrna", "markers"]}


@pytest.fixture(autouse=True)
def same_numbers_in_any_order():
    RNG.bit_generator.state = np.random.default_rng(0).bit_generator.state


def scores(ranking, **genomes):
    given = [Genome(name, "", name, USUAL | metrics) for name, metrics in genomes.items()]
    ranked, values = rank_genomes(Genomes.of(given), RunSettings(ranking=ranking).ranking)
    return dict(zip((genome.name for genome in ranked), values, strict=True))


def ranked_names(folder, genomes, section=CHECKED):
    paths = [write_genome(folder / f"{name}.fa", contigs) for name, contigs in genomes.items()]
    result = dereplicated(folder, paths, section, distance="mash")
    return [genome.name for genome in result.ranked], {g.name: g.metrics for g in result.ranked}


def test_a_clean_draft_outranks_partial_and_contaminated_genomes(tmp_path):
    (genome,) = contigs_of("GCA_000006785.2_ASM678v2")
    names, _ = ranked_names(
        tmp_path,
        {
            "draft": cut(RNG, genome, 80),
            "half": [genome[:900_000]],
            "contaminated": [genome, *sample_of(RNG, "GCA_000027305", 600_000)],
            "larger but partial": sample_of(RNG, "GCF_000005845.2_ASM584v2_genomic", 2_500_000),
        },
    )
    assert names[0] == "draft"


def test_a_fragment_loses_when_both_have_all_markers_or_none(tmp_path):
    (genome,), nothing = contigs_of("GCA_000006785.2_ASM678v2"), random_genome(RNG, 400_000)
    names, metrics = ranked_names(
        tmp_path,
        {
            "whole": np.split(genome, [500_000, 1_000_000]),
            "fragment": [np.delete(genome, slice(530_000, 570_000))],  # a prophage
            "empty whole": cut(RNG, nothing, 60),
            "empty fragment": [nothing[:360_000]],
        },
    )
    assert names == ["whole", "fragment", "empty whole", "empty fragment"]
    assert [metrics[name]["completeness"] for name in names] == [100, 100, None, None]


@pytest.mark.parametrize("section", [CHECKED, {}])
def test_junk_does_not_count_as_length(section, tmp_path):
    (genome,) = contigs_of("GCA_000006785.2_ASM678v2")
    runs = re.finditer(rb"A{5,}|C{5,}|G{5,}|T{5,}", fasta_bytes([genome], len(genome)).split()[1])
    homopolymers = RNG.permutation([run.start() for run in runs])

    def unpolished(errors):
        return [np.insert(genome, homopolymers[:errors], genome[homopolymers[:errors]])]

    rivals = {
        "many indels": unpolished(3000),
        "some indels": unpolished(40),
        "untrimmed": [np.append(genome, genome[:60_000])],
        "barely untrimmed": [np.append(genome, genome[:5000])],
        "a contig twice": [genome, genome[700_000:730_000]],
        "mixed": [genome, *sample_of(RNG, "GCA_000143845.1_ASM14384v1", 600_000)],
        "with a relative": [genome, *cut(RNG, mutate(RNG, genome[:500_000], 0.03), 25)],
        "as if a plasmid": [genome, contigs_of("GCA_000027305")[0][:300_000]],
    }
    assert ranked_names(tmp_path, {"clean": [genome], **rivals}, section)[0][0] == "clean"


@pytest.mark.parametrize("section", [CHECKED, {}])
def test_a_bin_with_foreign_contigs_but_no_foreign_markers_comes_last(section, tmp_path):
    names = ["sponge_STY2_bin_6", "sponge_STY4_bin_3", "sponge_STY1_bin_6"]
    result = dereplicated(tmp_path, map(mag_path, names), section, distance="mash")
    ranked = [genome.name for genome in result.ranked]
    assert ranked == names if section else ranked[-1] == names[-1]


def test_a_plasmid_does_not_get_the_median_completeness():
    genomes = {"a": 99, "b": 98, "partial": 40, "plasmid": None}
    given = {name: {"completeness": value, "markers_found": 1} for name, value in genomes.items()}
    assert list(scores("default", **given)) == list(scores("drep", **given)) == list(genomes)


def test_a_genome_outranks_every_part_of_itself(tmp_path):
    (genome,) = contigs_of("GCA_000027305")
    tenths = np.array_split(genome, 10)
    parts = {f"without {n}": tenths[:n] + tenths[n + 1 :] for n in range(10)}
    assert ranked_names(tmp_path, {"whole": [genome], **parts})[0][0] == "whole"


def test_unlike_16s_genes_cost_a_genome_in_one_piece_nothing():
    whole = {"ssu_clusters": 2, "ssu_min_identity": 93, "largest_contig": 3e6}
    assert next(iter(scores("default", part={"total_length": 2.8e6}, whole=whole))) == "whole"


def test_dreps_score_is_dreps():
    folder = shared_data("genomes", "expected")

    def rows(name):
        header, *lines = (line.split(",") for line in (folder / name).read_text().splitlines())
        return {
            cells[header.index("genome")]: dict(zip(header, cells, strict=True)) for cells in lines
        }

    genomes = {
        name: {column.lower(): float(text) for column, text in row.items() if column != "genome"}
        for name, row in rows("drep_genomeInformation.csv").items()
    }
    ours = scores("drep", **genomes)
    for name, row in rows("drep_Wdb.csv").items():
        assert ours[name] == pytest.approx(float(row["score"]), abs=1e-6)
    mixed = {"completeness": 90, "contamination": 10, "strain_heterogeneity": 50}
    assert scores("drep", a=mixed) == {"a": 90 - 50 + 5 + 2.5}


def test_the_sum_of_tqmds_five_ranks():
    signs = {
        "n_per_100kbp": -1,
        "largest_contig": 1,
        "annotation_certainty": 1,
        "contam_perc": -1,
        "added_ali": 1,
    }
    values = RNG.integers(1, 6, (12, 5))
    genomes = {f"g{i}": dict(zip(signs, row.tolist(), strict=True)) for i, row in enumerate(values)}
    expected = rankdata(values * list(signs.values()), axis=0).sum(axis=1)
    assert scores("tqmd", **genomes) == dict(zip(genomes, expected, strict=True))


@pytest.mark.parametrize(
    "ranking", ["default", "drep", "tqmd", "completeness", "rank(completeness)"]
)
def test_a_missing_metric_neither_drops_nor_favours(ranking):
    known = {"good": {"completeness": 99}, "poor": {"completeness": 50}}
    assert list(scores(ranking, **known, unknown={})) == ["good", "unknown", "poor"]


@pytest.mark.parametrize(
    "ranking",
    ["2*Depth - .5 * log10(N50)+rank(n50)", {"depth": "2", "log10(n50)": -0.5, "rank(N50)": "+1"}],
)
def test_formulas(ranking):
    assert scores(ranking, a={"depth": 3}, b={"depth": 1, "n50": 100}) == {"a": 5.5, "b": 2}


@pytest.mark.parametrize(
    "ranking", ["", "n50 n50", "n50 *", "n50*2", "exp(n50)", "__import__('os')", {}, {"n50": "x"}]
)
def test_what_is_no_formula(ranking):
    with pytest.raises(ValidationError, match="cannot read the formula"):
        RunSettings(ranking=ranking)


@pytest.mark.parametrize(
    ("ranking", "message"),
    [
        ("n_50", "did you mean 'n50'"),
        ("ssu_count", "needs the `rrna` check"),
        ("drep", "needs the `markers` check or a `quality` table"),
        ("log10(n_per_100kbp)", "a has no log10"),
    ],
)
def test_what_cannot_be_ranked(ranking, message):
    with pytest.raises(GenomillError, match=message):
        scores(ranking, a={})


def test_a_sheets_own_columns(tmp_path):
    paths = write_families(tmp_path, [3])
    cells = zip("abc", paths, ("7,5", "12", ""), strict=True)
    rows = "".join(f"{name};{path.name};{depth};soil\n" for name, path, depth in cells)
    (tmp_path / "s.csv").write_text(f"name;path;Read depth (x);habitat\n{rows}")
    sheet = {"sheet": tmp_path / "s.csv"}
    result = dereplicated(tmp_path, [], sheet, ranking={"Read depth (x)": 1})
    assert ([genome.name for genome in result.ranked], list(result.scores)) == (
        list("bca"),
        [12, 9.75, 7.5],
    )
    with pytest.raises(GenomillError, match="line 2: 'soil' in column 'habitat' is not a number"):
        dereplicated(tmp_path, [], sheet, ranking="habitat")


def test_every_documented_metric_can_rank(tmp_path):
    table = (ROOT / "docs/reference/ranking.md").read_text().partition("## Metrics")[2]
    names = [
        name
        for row in re.findall(r"^\| (`.*?) \|", table, re.M)
        for name in re.findall(r"`(\w+)`", row)
    ]
    assert len(set(names)) >= 30
    name = "GCF_000005845.2_ASM584v2_genomic"
    (tmp_path / "q.csv").write_text(
        f"name,strain heterogeneity,contam_perc,added_ali\n{name},0,0,50"
    )
    section = {
        "checks": ["rrna", "markers", "mimag"],
        "proteins": str(shared_data("genomes", "proteins")),
        "quality": str(tmp_path / "q.csv"),
    }
    result = dereplicated(
        tmp_path, [genome_path(name)], section, ranking=" + ".join(f"rank({one})" for one in names)
    )
    assert list(result.scores) == [len(names)]
    assert result.ranked[0].metrics.keys() <= set(names)
