"""Runs real coding agents against a mock model, and checks how deja reads what they stored."""
