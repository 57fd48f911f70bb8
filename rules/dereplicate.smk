# Cluster one pack greedily, in rank order.
use rule job as cluster_pack with:
    wildcard_constraints:
        kind="cluster_pack",


# In a closing round, compare open genomes with the representatives just settled.
use rule job as match_pack with:
    wildcard_constraints:
        kind="match_pack",


# Measure the distance to their final representative of genomes that reached it through others.
use rule job as measure_members with:
    wildcard_constraints:
        kind="measure_members",


# OrthoANI of some genomes with others, for the matrix of all pairs.
use rule job as align_pairs with:
    wildcard_constraints:
        kind="align_pairs",


# All distances between two packs, measured once for a search of the threshold.
use rule job as measure_block with:
    wildcard_constraints:
        kind="measure_block",


# The indirect strategy: a round of clustering within each of some taxa.
use rule job as cluster_taxa with:
    wildcard_constraints:
        kind="cluster_taxa",


# The maximum-likelihood tree of the representatives.
use rule job as infer_tree with:
    wildcard_constraints:
        kind="infer_tree",
