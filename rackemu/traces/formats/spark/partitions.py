"""Which attempts are at the same task, across the attempts of a stage."""


def partition_of(partition_id: int, index: int | None, stage_attempt: int) -> int | None:
    """Before Spark 3.3 a task has only an index, which a stage's second attempt counts anew."""
    if partition_id >= 0:
        return partition_id
    return None if index is None else index + (stage_attempt << 32)
