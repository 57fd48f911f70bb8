# One of the loaders that share a repository's instructions.
use rule job as load_genomes with:
    wildcard_constraints:
        kind="load_genomes",


# One member of an agent's consumer group, until the group has reached the end offsets.
use rule job as run_agent with:
    wildcard_constraints:
        kind="run_agent",


# Copy some genomes of `genomes.topic` into the store.
use rule job as fetch_genomes with:
    wildcard_constraints:
        kind="fetch_genomes",
