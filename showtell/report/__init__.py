"""Evaluations and comparisons as HTML pages, and as tables for papers."""
