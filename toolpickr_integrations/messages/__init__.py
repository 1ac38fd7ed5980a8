"""What was said, in the layout of any provider or framework."""
