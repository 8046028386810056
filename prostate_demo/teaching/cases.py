"""The synthetic teaching cases. Their descriptions say what was simulated, not what is detected."""

from typing import NamedTuple

from prostate_demo.simulation.phantom import FindingSpec, Phantom


class SyntheticCase(NamedTuple):
    """A phantom, with an invented age and PSA."""

    phantom: Phantom
    age: int
    psa: float  # ng/ml
    description: str


SYNTHETIC_CASES = {
    "synthetic-1": SyntheticCase(
        Phantom(1, findings=[FindingSpec((13, 12, -3), (7, 5.5, 8), adc=720, t2=0.62)]),
        67,
        9.4,
        "A clear cancer in the left peripheral zone: dark on T2 and ADC, and bright on high-b.",
    ),
    "synthetic-2": SyntheticCase(
        Phantom(12, (38, 33, 44), 0.9),
        58,
        4.6,
        "A small gland with no lesion.",
    ),
    "synthetic-3": SyntheticCase(
        Phantom(3, (44, 39, 49), 1.08, [FindingSpec((-7, -12, 1), (8, 5.5, 9), adc=720, t2=0.62)]),
        71,
        11.2,
        "An anterior cancer lies among tissue that is dark on T2 anyway. High-b shows it best.",
    ),
    # The lessons' miss: its ADC is that of a typical gland, so high-b gives a detector no cue.
    "synthetic-4": SyntheticCase(
        Phantom(4, findings=[FindingSpec((-14, 11, -6), (4, 3.5, 4.5), adc=1350, t2=0.9)]),
        63,
        7.8,
        "A small, faint cancer in the right peripheral zone: "
        "a little dark on T2 and ADC, and not bright on high-b.",
    ),
    "synthetic-5": SyntheticCase(
        Phantom(
            5,
            findings=[
                FindingSpec((-15, 10, 3), (7, 6, 7), adc=700, t2=0.6),
                FindingSpec((10, 11, -9), (5, 4.5, 6), adc=780, t2=0.68),
            ],
        ),
        69,
        13.5,
        "Two cancers, on opposite sides and different slices. "
        "A reader who stops at the first misses the second.",
    ),
    # The lessons' false alarm: it restricts diffusion more than any of the cancers here.
    "synthetic-6": SyntheticCase(
        Phantom(
            6,
            (54, 49, 59),
            1.2,
            [FindingSpec((11, -4, 3), (8, 8, 8), 650, 0.75, significant=False)],
        ),
        74,
        6.9,
        "A benign nodule in an enlarged gland restricts diffusion, as a cancer does. "
        "Its round shape and its dark capsule on T2 show that it is benign.",
    ),
}
