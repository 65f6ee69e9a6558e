"""python -m benchmarks [--data DIR] [NAME ...]"""

import argparse
import pkgutil
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
RUN = """
import importlib, pathlib, sys
data = pathlib.Path(sys.argv[2]) if len(sys.argv) > 2 else None
importlib.import_module("benchmarks." + sys.argv[1]).main(data)
"""


def available() -> list[str]:
    names = [m.name for m in pkgutil.iter_modules([str(FOLDER)]) if not m.ispkg]
    return [name for name in names if "\ndef main(data" in (FOLDER / f"{name}.py").read_text()]


def main() -> None:
    """Each benchmark gets a process of its own, so none inherits another's memory or caches."""
    known = available()
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}")
    parser.add_argument("--data", type=Path, help="the real tables; their rows need it")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"unknown benchmark {min(unknown)!r}; choose from {', '.join(known)}")
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    data = [str(options.data.resolve())] if options.data else []
    failed = []
    for name in options.names or known:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, "-c", RUN, name, *data], cwd=FOLDER.parent).returncode:
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
