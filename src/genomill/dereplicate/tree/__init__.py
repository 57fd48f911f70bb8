"""The tree of the representatives, from their ribosomal proteins."""
