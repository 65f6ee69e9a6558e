"""Tells live processes from dead ones on PostgreSQL, so that a dead one's jobs go on elsewhere.

Each process holds an advisory lock for as long as it lives.
"""

import secrets
from collections.abc import Iterable

from sqlalchemy import URL, Connection, NullPool, create_engine, func, select
from sqlalchemy.exc import DBAPIError

# The database drops the lock within a minute of a machine's vanishing.
_KEEPALIVE = {
    "tcp_keepalives_idle": "20",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "4",
}


class Presence:
    def __init__(self, url: URL) -> None:
        self.id = secrets.token_hex(7)
        self._engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        self._connection: Connection | None = self._connect()

    def absent(self, executors: Iterable[str]) -> list[str]:
        self._connection = connection = self._connection or self._connect()
        try:
            connection.execute(select(1))
            locks = {id: func.pg_try_advisory_xact_lock(int(id, 16)) for id in executors}
            return [id for id in locks if id != self.id and connection.scalar(select(locks[id]))]
        except DBAPIError:
            self.close()
            raise

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _connect(self) -> Connection:
        connection = self._engine.connect()
        connection.execute(select(*(func.set_config(*item, False) for item in _KEEPALIVE.items())))
        connection.execute(select(func.pg_advisory_lock(int(self.id, 16))))
        return connection
