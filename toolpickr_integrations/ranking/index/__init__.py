"""The scorers' indexes, kept in step with the catalog."""
