"""Helpers that several scores share."""
