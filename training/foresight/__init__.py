"""Fitting the weights by which the next tool is foreseen."""
