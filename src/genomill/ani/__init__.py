"""OrthoANI (Lee et al. 2016) without BLAST: of one pair, and of all pairs of a collection."""
