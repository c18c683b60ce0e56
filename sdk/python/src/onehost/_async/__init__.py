"""The client. `sdk/python/generate.py` makes `_sync` from this, so edit it here."""
