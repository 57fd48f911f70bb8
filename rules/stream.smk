# The grid jobs of the stream pipeline.
