"""What a run on an example shows about a model and its activations."""
