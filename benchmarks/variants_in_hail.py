"""The work of variants.py in Hail. Run with Hail's Python: VCF TABLE COMPONENTS CORES."""

import os
import sys

import hail as hl

vcf, table, components, cores = sys.argv[1:]
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["PYSPARK_SUBMIT_ARGS"] = "--driver-memory 8g pyspark-shell"
hl.init(master=f"local[{cores}]", quiet=True, tmp_dir=".", spark_conf={"spark.ui.enabled": "false"})
matrix = hl.import_vcf(vcf, force_bgz=True, min_partitions=4 * int(cores))
# The file is in minimal form, and saying so spares Hail a second pass over it.
matrix = hl.split_multi_hts(matrix, left_aligned=True).checkpoint("cohort.mt")
hl.sample_qc(matrix).cols().flatten().export("sample_qc.tsv")
hl.variant_qc(matrix).rows().flatten().export("variant_qc.tsv")
_, scores, _ = hl.hwe_normalized_pca(matrix.GT, int(components))
scores.export("pca.tsv")
samples = hl.import_table(table, key="sample", types={"height": hl.tfloat64})
matrix = matrix.annotate_cols(height=samples[matrix.s].height, pcs=scores[matrix.s].scores)
covariates = [1.0, *(matrix.pcs[number] for number in range(int(components)))]
results = hl.linear_regression_rows(matrix.height, matrix.GT.n_alt_alleles(), covariates)
results.export("association.tsv")
