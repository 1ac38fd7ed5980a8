"""Embedders, cross-encoders and the vector cache."""
