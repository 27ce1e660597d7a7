"""Rows kept in SQLite as they finish."""

import json
import sqlite3
from pathlib import Path
from threading import Lock

from workbench.paths import data_dir
from workbench.results.rows import Row


class Store:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or data_dir() / "results.sqlite"
        self._lock = Lock()
        self._database = sqlite3.connect(self.path, timeout=60, check_same_thread=False, isolation_level=None)
        self._database.execute("PRAGMA synchronous = OFF")
        self._database.execute("CREATE TABLE IF NOT EXISTS points (key TEXT PRIMARY KEY, row TEXT NOT NULL)")

    def get(self, key: str) -> Row | None:
        with self._lock:
            found = self._database.execute("SELECT row FROM points WHERE key = ?", (key,)).fetchone()
        return json.loads(found[0]) if found else None

    def put(self, key: str, row: Row) -> None:
        with self._lock:
            self._database.execute("INSERT OR REPLACE INTO points VALUES (?, ?)", (key, json.dumps(row)))

    def close(self) -> None:
        self._database.close()
