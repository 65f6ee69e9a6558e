"""The image's health check: exits with 0 if the service on this machine answers."""

import os
import sys
from http.client import HTTPConnection

if __name__ == "__main__":
    connection = HTTPConnection("127.0.0.1", int(os.environ.get("BICPLAN_HTTP_PORT", 8000)))
    connection.request("GET", "/health")
    sys.exit(connection.getresponse().status != 200)
