"""How finished files outlast a failed rerun: as outputs marked `update()`, which Snakemake must leave alone."""

from snakemake.persistence import PersistenceBase


def trust_atomic_writes() -> None:
    """Snakemake would copy such an output before its job, and copy it back over the original after a failure.

    A kill or a full disk in the middle of that loses the file, and the copy's new date makes it look up to date. Our
    stages replace their outputs whole, so there is never anything to restore.
    """
    PersistenceBase.backup_output = lambda self, path: None
    PersistenceBase.restore_output = lambda self, path: path.exists()
