"""DuckDB itself, holding a database open as a dashboard would."""
import ctypes
import re
import subprocess
from contextlib import contextmanager

from support import RACKDYNO


@contextmanager
def reading(database):
    """Opens it read-only, and gives a function that answers a query with one number."""
    libraries = subprocess.check_output(["ldd", RACKDYNO], text=True)
    duckdb = ctypes.CDLL(re.search(r"libduckdb\S* => (.*) \(", libraries)[1])
    config, opened, connection = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    assert duckdb.duckdb_create_config(ctypes.byref(config)) == 0
    assert duckdb.duckdb_set_config(config, b"access_mode", b"READ_ONLY") == 0
    assert duckdb.duckdb_open_ext(bytes(database), ctypes.byref(opened), config, None) == 0
    assert duckdb.duckdb_connect(opened, ctypes.byref(connection)) == 0

    def number(sql):
        result = ctypes.create_string_buffer(256)
        assert duckdb.duckdb_query(connection, sql.encode(), result) == 0
        value = duckdb.duckdb_value_int32(result, ctypes.c_uint64(0), ctypes.c_uint64(0))
        duckdb.duckdb_destroy_result(result)
        return value

    try:
        yield number
    finally:
        duckdb.duckdb_disconnect(ctypes.byref(connection))
        duckdb.duckdb_close(ctypes.byref(opened))
        duckdb.duckdb_destroy_config(ctypes.byref(config))
