"""Recorded agent runs, played to us and to the peers with `replay`'s scripted model and cache model."""
