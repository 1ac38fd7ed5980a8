"""Putting the proxy into a client's config, and taking it out again."""
