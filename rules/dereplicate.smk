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
