# The grid jobs of the metagenomes pipeline.
