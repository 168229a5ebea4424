"""Runs any Plan for real on the workers of a Dask cluster. The emulator's own bookkeeping directs it."""

from importlib.util import find_spec

from rackemu.errors import PoolError

if not find_spec("distributed"):
    raise PoolError('this needs Dask; pip install distributed, or in a checkout pip install ".[dask]"')
