"""The HTTP service. `factory.py` puts it together."""
