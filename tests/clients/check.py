"""Generates both clients from openapi.json, and runs each against a live server.

python -m tests.clients.check       It needs npm and its registry.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Server

HERE = Path(__file__).parent
SCRIPT = """
openapi-python-client generate --path openapi.json --meta none --output-path bicplan_client \
    --fail-on-warning
python drive.py

npm install --silent --no-audit --no-fund
npx openapi-typescript openapi.json --default-non-nullable=false --output bicplan.d.ts
npx tsc --strict --target es2022 --module nodenext drive.ts
node drive.js
"""

if __name__ == "__main__":
    with Server() as server:
        for name in ("drive.py", "drive.ts", "package.json", "../../openapi.json"):
            shutil.copy(HERE / name, server.folder)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"BICPLAN_URL": server.url, "PATH": path}
        subprocess.run(
            ["sh", "-ec", SCRIPT], cwd=server.folder, env=environment, check=True, timeout=900
        )
