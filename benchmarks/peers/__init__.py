"""The selectors that we are compared with. They run in an environment made from requirements.txt."""
