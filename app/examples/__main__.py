"""Rewrites the files of the derived examples."""

from pathlib import Path

from app.examples.derived import derived

if __name__ == "__main__":
    for kind, request in derived().items():
        Path(__file__).with_name(f"{kind}.json").write_bytes(request + b"\n")
