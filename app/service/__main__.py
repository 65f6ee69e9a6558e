"""python -m app.service > openapi.json"""

import json

from app.pool.pool import Pool
from app.service.factory import create_app
from app.settings import Settings

if __name__ == "__main__":
    print(json.dumps(create_app(Settings(), Pool(cores=0, processes=0)).openapi(), indent=1))
