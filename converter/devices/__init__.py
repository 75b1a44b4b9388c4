"""Devices: what each can run, and what that is estimated to cost."""
