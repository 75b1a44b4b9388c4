"""Readers and writers. No format imports another."""
