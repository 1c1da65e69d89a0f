"""Tensors in, tensors out: the decoder, attention, ranking and search. Touches no file."""
