"""Where several detectors agree on one case."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from prostate_demo.detection.lesions import Lesion
from prostate_demo.detection.result import Detection
from prostate_demo.imaging.volume import Image

MATCH_DISTANCE_MM = 10.0


@dataclass(frozen=True, slots=True)
class Site:
    """One location that at least one detector reports.

    Attributes:
        lesion: The first reported candidate there, which gives the site its position.
        candidates: Each detector's best candidate at the site, reported or not.
    """

    lesion: Lesion
    candidates: dict[str, Lesion]


def match_sites(detections: Mapping[str, Detection]) -> list[Site]:
    """Group the detectors' candidates by location.

    Every reported candidate belongs to exactly one site. It joins the nearest site within
    `MATCH_DISTANCE_MM` that has none of its detector's yet, or else starts one. Unreported
    candidates only join.
    """
    sites: list[Site] = []
    candidates = [
        (name, lesion) for name, detection in detections.items() for lesion in detection.lesions
    ]
    for name, lesion in sorted(candidates, key=lambda pair: (not pair[1].reported, pair[1].rank)):
        distances_mm = {
            index: math.dist(site.lesion.point_lps, lesion.point_lps)
            for index, site in enumerate(sites)
            if name not in site.candidates
        }
        nearest = min(distances_mm, key=distances_mm.__getitem__, default=None)
        if nearest is not None and distances_mm[nearest] <= MATCH_DISTANCE_MM:
            sites[nearest].candidates[name] = lesion
        elif lesion.reported:
            sites.append(Site(lesion, {name: lesion}))
    return sites


def compute_score_difference(first: Detection, second: Detection) -> Image:
    """Return `first`'s score minus `second`'s, on `first`'s grid."""
    grid = first.score.grid
    return Image(first.score.data - second.score.resample(grid).data, grid)
