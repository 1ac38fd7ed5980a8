"""Each kind of evidence that a tool fits a text."""
