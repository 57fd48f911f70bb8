"""Choose representative genomes: ranking, distances, greedy clustering and its rounds."""
