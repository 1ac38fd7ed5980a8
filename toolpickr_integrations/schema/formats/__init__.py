"""A tool's definition in each provider's format. Plain data in and out."""
