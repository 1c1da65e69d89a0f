"""Data sets: their manifests, readers, splits and downloads."""
