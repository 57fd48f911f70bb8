# Read a batch of genomes, each once, into shards of the store.
use rule job as prepare_genomes with:
    wildcard_constraints:
        kind="prepare_genomes",
