"""Captioning files and folders into a stream, an output file or sidecars."""
