"""Expected errors. Each message gives the user the cause and the remedy."""


class ProstateDemoError(Exception):
    """An error that the user can correct."""


class CaseError(ProstateDemoError):
    """A case can't be analyzed."""


class WeightsError(ProstateDemoError):
    """Weights or a checkpoint are missing, damaged or of an unknown format."""


class DataError(ProstateDemoError):
    """A data set lacks what training or evaluation needs."""
