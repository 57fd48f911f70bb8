# Read a batch of a run's files, and store a row for each read.
use rule job as survey_reads with:
    wildcard_constraints:
        kind="survey_reads",


# Count each read once, from a range of ids in every survey, into histograms.
use rule job as merge_surveys with:
    wildcard_constraints:
        kind="merge_surveys",


# Read files again of which other files repeat or relabel some reads.
use rule job as rescan_reads with:
    wildcard_constraints:
        kind="rescan_reads",


# Join the pieces of one file of extracted reads.
use rule job as join_reads with:
    wildcard_constraints:
        kind="join_reads",
