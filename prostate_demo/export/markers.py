"""The reported lesions as a point list that 3D Slicer opens."""

import json

from prostate_demo.analysis import Analysis
from prostate_demo.export.wording import describe_thresholds

SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.3.json#"
)


def encode_slicer_markers(analysis: Analysis) -> bytes:
    """Return a .mrk.json file with one locked point for each reported lesion."""
    notes = [
        f"case {analysis.case.name}",
        f"reported at {describe_thresholds(analysis.thresholds)}",
        *(["gland outline edited"] if analysis.is_edited else []),
        *(f"scan flagged: {code}" for code in analysis.quality_flags),
        "not for diagnosis",
    ]
    points = [
        {
            "id": str(lesion.rank),
            "label": f"{lesion.rank}: score {lesion.score:.2f}",
            "description": "; ".join([f"uncertainty {lesion.uncertainty:.2f}", *notes]),
            "position": lesion.point_lps,
            "positionStatus": "defined",
            "locked": True,
        }
        for lesion in analysis.reported_lesions
    ]
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "controlPoints": points,
    }
    return json.dumps({"@schema": SCHEMA, "markups": [markup]}, indent=1).encode()
