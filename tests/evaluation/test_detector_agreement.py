from types import SimpleNamespace

from prostate_demo.evaluation.detector_agreement import match_sites


def create_detection(*candidates):
    """From (x in mm, reported) pairs, best first."""
    lesions = [
        SimpleNamespace(rank=rank, point_lps=(x, 0, 0), reported=reported)
        for rank, (x, reported) in enumerate(candidates, start=1)
    ]
    return SimpleNamespace(lesions=lesions)


def test_match_sites_keeps_every_reported_candidate_once():
    sites = match_sites(
        {
            "first": create_detection((0, True), (9, True), (42, False), (80, False)),
            "second": create_detection((40, True), (8, True)),
        }
    )
    positions = [
        {name: lesion.point_lps[0] for name, lesion in site.candidates.items()} for site in sites
    ]
    assert positions == [{"first": 0}, {"second": 40, "first": 42}, {"first": 9, "second": 8}]
