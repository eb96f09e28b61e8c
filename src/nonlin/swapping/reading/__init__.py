"""What the source of a model says about its activations."""
