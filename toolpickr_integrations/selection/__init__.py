"""What a model is offered, and how it gets there."""
