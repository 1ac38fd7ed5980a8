"""How offered tools reach the model without changing what it was sent before."""
