"""Converts the JSON of format version 1 to the current keys, in memory. Tensors are unchanged."""

import json
import re
from collections.abc import Mapping
from typing import Any

type JsonObject = dict[str, Any]

V1_SCORE_THRESHOLD = 0.67
_RENAMED_KEYS = {
    "lean": "lightweight",
    "optimiser": "optimizer",
    "prior": "high_b_prior",
    "smallness": "inverse_width",
    "endness": "end_proximity",
    "share": "fraction",
}
_MIXING_NAMES = {"sides": "cutmix", "blend": "mixup"}


def migrate_keys(node: Mapping[str, Any]) -> JsonObject:
    """An `object_hook` for `json.loads`, for any JSON that is stored beside weights."""
    migrated = {_RENAMED_KEYS.get(key, key): value for key, value in node.items()}
    if "hints" in migrated:  # a detector's settings
        hints = migrated.pop("hints")
        migrated |= {
            "inputs": "smoothed-high-b" if hints else "paper",
            "adjacent_slices": hints,
            "input_skip": hints,
            "registration": False,
            "score_threshold": V1_SCORE_THRESHOLD,
        }
    if "simulated_sha256" in migrated:  # the detector's tables; the simulated cohort is retired
        return {"cohort": migrated["real"]}
    if "mixing" in migrated:
        migrated["mixing"] = [_MIXING_NAMES.get(name, name) for name in migrated["mixing"]]
    return migrated


def migrate_run_description(text: str) -> JsonObject:
    """Parse a checkpoint's description: a recipe's JSON, case names, and " xN" for N batches."""
    recipe, end = json.JSONDecoder(object_hook=migrate_keys).raw_decode(text)
    names = text[end:].split()
    batch_count = int(names.pop()[1:]) if re.fullmatch(r"x\d+", names[-1]) else 1
    if "simulate" in recipe:
        del recipe["simulate"], recipe["doubt_weight"], names[-1]  # the last counts lesion shapes
    return {"recipe": recipe, "cases": names, "batch_count": batch_count, "is_migrated": True}
