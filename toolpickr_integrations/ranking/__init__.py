"""From a conversation to a score for every tool."""
