from app.errors.faults import parse

__all__ = ["parse"]
