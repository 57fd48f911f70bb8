"""The store: immutable, versioned files of indexes and counts that projects can share."""
