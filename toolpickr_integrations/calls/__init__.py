"""How a model's calls are run, and what comes of them."""
