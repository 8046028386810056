"""Partitions by patient, for evaluating what is fitted on top of the networks."""

from collections.abc import Sequence

PARTITION_COUNT = 10


def assign_partitions(patients: Sequence[str]) -> list[int]:
    """Return each item's partition. Patients are dealt round-robin, in order of name."""
    ranks = {patient: rank for rank, patient in enumerate(sorted(set(patients)))}
    return [ranks[patient] % PARTITION_COUNT for patient in patients]
