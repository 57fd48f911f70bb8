"""Typed settings: the one source of defaults, validation and the settings reference."""
