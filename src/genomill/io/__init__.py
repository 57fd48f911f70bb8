"""Files: finding, decompressing and parsing inputs, and writing results whole."""
