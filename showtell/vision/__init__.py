"""Pixels to features: images, encoders and the feature cache."""
