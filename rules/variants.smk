# The grid jobs of the variants pipeline.
