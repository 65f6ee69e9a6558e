"""python -m app.service FILE writes the OpenAPI document."""

import json
import sys
from pathlib import Path

from app.pool.pool import Pool
from app.service.factory import create_app
from app.settings import Settings

if __name__ == "__main__":
    document = create_app(Settings(), Pool(cores=0, processes=0)).openapi()
    Path(sys.argv[1]).write_text(json.dumps(document, indent=1) + "\n")
