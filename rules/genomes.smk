# Read a batch of genomes, each once, into shards of the store.
use rule job as prepare_genomes with:
    wildcard_constraints:
        kind="prepare_genomes",


# Count the uncertain and the undescribed proteins of a batch of proteomes.
use rule job as read_proteomes with:
    wildcard_constraints:
        kind="read_proteomes",
