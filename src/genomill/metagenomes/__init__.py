"""Compare metagenomes all against all, on every k-mer."""
