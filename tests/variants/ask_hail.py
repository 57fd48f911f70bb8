"""Put a list of questions to Hail. Run with Hail's Python: ask_hail.py QUESTIONS.json ANSWERS.json.

A question names a `vcf` and its `contigs`. It may have `samples` (values by column and sample),
`filtered` (the samples to keep, and the least GQ), `components`, `king`, `entries`, and
`regressions` (a test, a trait and covariates each).
"""

import json
import os
import sys
import tempfile

import hail as hl

SITE = ("contig", "position", "ref", "alt")


def plain(value):
    if isinstance(value, hl.Struct):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(plain, value))
    return str(value) if isinstance(value, hl.Call) else value


def by_site(table, *fields):
    site = (table.locus.contig, table.locus.position, table.alleles[0], table.alleles[1])
    table = table.select(*fields, **dict(zip(SITE, site, strict=True)))
    return [plain(row.drop("locus", "alleles")) for row in table.collect()]


def quality(matrix):
    columns = hl.sample_qc(matrix).cols().collect()
    return {
        "samples": {column.s: plain(column.sample_qc) for column in columns},
        "variants": by_site(hl.variant_qc(matrix).rows(), "variant_qc", "a_index", "was_split"),
    }


def regression(matrix, test, trait, covariates):
    x, y = matrix.GT.n_alt_alleles(), matrix.values[trait]
    terms = [1.0, *(matrix.values[name] for name in covariates)]
    if test == "linear":
        table = hl.linear_regression_rows(y, x, terms)
    else:
        table = hl.logistic_regression_rows(test, y, x, terms)
    return by_site(table, *(name for name in table.row_value if name != "fit"))


def answer(genome, question, scratch):
    hl.ReferenceGenome(genome, question["contigs"], dict.fromkeys(question["contigs"], 10**9))
    matrix = hl.import_vcf(
        question["vcf"], reference_genome=genome, force=True, array_elements_required=False
    )
    matrix = matrix.select_entries(*{"GT", "AD", "DP", "GQ", "PL"} & {*matrix.entry}).select_rows()
    matrix = hl.split_multi_hts(matrix, permit_shuffle=True)
    matrix = matrix.checkpoint(tempfile.mktemp(".mt", dir=scratch))
    found = {"qc": quality(matrix)}
    if question.get("entries"):
        found["entries"] = by_site(matrix.localize_entries("entries"), "entries")
    if "filtered" in question:
        samples, least_gq = question["filtered"]
        kept = matrix.filter_cols(hl.literal(set(samples)).contains(matrix.s))
        found["filtered"] = quality(kept.filter_entries(least_gq <= kept.GQ))
    has_x = "X" in question["contigs"]
    autosomes = matrix.filter_rows(matrix.locus.contig != "X") if has_x else matrix
    if "components" in question:
        eigenvalues, scores, _ = hl.hwe_normalized_pca(autosomes.GT, question["components"])
        found |= {"eigenvalues": eigenvalues, "scores": {r.s: r.scores for r in scores.collect()}}
    if question.get("king"):
        pairs = hl.king(autosomes.GT).entries().collect()
        found["king"] = [[pair.s_1, pair.s, pair.phi] for pair in pairs if pair.s_1 < pair.s]
    if "samples" in question:
        values = hl.literal(question["samples"], "dict<str, dict<str, float64>>")
        columns = {name: values[name].get(matrix.s) for name in question["samples"]}
        matrix = matrix.annotate_cols(values=hl.struct(**columns))
        found["regressions"] = [regression(matrix, *model) for model in question["regressions"]]
    return found


def main(questions_path, answers_path):
    with open(questions_path) as file:
        questions = json.load(file)
    # The JVM's optimising compiler costs more than it gains on inputs this small.
    os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    with tempfile.TemporaryDirectory() as scratch:
        local = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        hl.init(
            master="local[1]", quiet=True, log=f"{scratch}/log", tmp_dir=scratch, spark_conf=local
        )
        answers = [answer(f"g{n}", question, scratch) for n, question in enumerate(questions)]
        hl.stop()
    with open(answers_path, "w") as file:
        json.dump(answers, file, separators=(",", ":"))


if __name__ == "__main__":
    main(*sys.argv[1:])
