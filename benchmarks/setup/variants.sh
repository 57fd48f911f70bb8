# The peers of benchmarks/variants.py beyond .ci/setup/variants.sh. Source .ci/tools.sh first.
# Without OpenBLAS, plink2's PCA is seven times slower.
apt_install plink2 libopenblas0-pthread bolt-lmm
