# The peers that only benchmarks/nanopore.py needs. Source .ci/tools.sh and .ci/setup/nanopore.sh first.
apt_install samtools
pip_peer sequali sequali==1.0.2
