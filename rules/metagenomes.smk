# Checksum new read files, to find their counts in the store.
use rule job as checksum_reads with:
    wildcard_constraints:
        kind="checksum_reads",


# Count the k-mers of some samples, or of some files of a large one.
use rule job as count_kmers with:
    wildcard_constraints:
        kind="count_kmers",


# Add up the counts of a sample that several jobs have counted.
use rule job as merge_counts with:
    wildcard_constraints:
        kind="merge_counts",


# Sum every pair's terms over one partition of the k-mers.
use rule job as sweep_partition with:
    wildcard_constraints:
        kind="sweep_partition",
