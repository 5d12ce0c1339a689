"""Where Optuna keeps its trials: a journal file, or PostgreSQL where workers share no disk."""

import os

from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileSymlinkLock
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError, OperationalError

from hydrofleet.errors import StorageError, UserError
from hydrofleet.storage.store import Store

# This is an environment variable because it holds a password, and settings are logged.
DATABASE = "HYDROFLEET_TUNING_DATABASE"


def open_storage(store: Store, study: str) -> BaseStorage:
    if address := os.environ.get(DATABASE):
        return _postgresql(address)
    journal = store.root / "tuning" / f"{study}.journal"
    journal.parent.mkdir(parents=True, exist_ok=True)
    # A worker that is killed leaves its lock behind, and no write takes this many seconds.
    lock = JournalFileSymlinkLock(str(journal), grace_period=10)
    return JournalStorage(JournalFileBackend(str(journal), lock))


def _postgresql(address: str) -> RDBStorage:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    if url is None or not url.drivername.startswith("postgres"):
        raise UserError(f"Set {DATABASE} to postgresql://USER:PASSWORD@HOST/DATABASE, or unset it.")
    try:
        return RDBStorage(
            url.set(drivername="postgresql+psycopg").render_as_string(hide_password=False),
            engine_kwargs={"pool_pre_ping": True, "connect_args": {"connect_timeout": 10}},
        )
    except OperationalError as error:
        cause = str(error.orig).splitlines()[0]
        raise StorageError(f"Cannot use the database that {DATABASE} names: {cause}.") from None
