"""The client without `async`. All but `runtime.py` is made from `_async` by `sdk/python/generate.py`."""
