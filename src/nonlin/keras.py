"""Import this before loading a Keras model that uses nonlin: Keras itself imports nothing."""

from nonlin.catalogue.keras_layer import ActivationLayer

__all__ = ["ActivationLayer"]
