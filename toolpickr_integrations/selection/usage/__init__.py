"""The log of which tools served which requests."""
