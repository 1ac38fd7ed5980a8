"""Playing recorded runs again, to see what an agent would have been offered and billed."""
