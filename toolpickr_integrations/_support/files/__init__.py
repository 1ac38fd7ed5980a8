"""Catalog files, and the plain records that other files are read as too."""
