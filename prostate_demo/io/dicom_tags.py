"""Looks up a frame's attributes wherever a classic, enhanced or legacy converted file has them."""

from dataclasses import dataclass
from typing import Any

from pydicom import Dataset
from pydicom.datadict import tag_for_keyword
from pydicom.multival import MultiValue

_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence MRDiffusionSequence "
    "RealWorldValueMappingSequence PixelValueTransformationSequence MRImageFrameTypeSequence "
    "MREchoSequence MRTimingAndRelatedParametersSequence "
    "UnassignedPerFrameConvertedAttributesSequence UnassignedSharedConvertedAttributesSequence"
).split()
_FUNCTIONAL_GROUP_TAGS = [tag_for_keyword(keyword) or 0 for keyword in _FUNCTIONAL_GROUPS]


@dataclass(frozen=True, slots=True)
class FrameTags:
    datasets: tuple[Dataset, ...]  # by precedence: per-frame groups, shared groups, the header

    def get(self, keyword: str) -> Any:  # noqa: ANN401
        """Return the first nonempty value of an attribute, or None."""
        tag = tag_for_keyword(keyword) or 0
        elements = (dataset[tag] for dataset in self.datasets if tag in dataset)
        return next((element.value for element in elements if not element.is_empty), None)

    def get_text(self, *keywords: str) -> str:
        """Return the first of `keywords` that has a value, as text, or ""."""
        return next((str(value) for value in map(self.get, keywords) if value is not None), "")

    def get_all(self, keyword: str) -> list[str]:
        """Return the values of a multi-valued attribute, from every dataset that has it."""
        values = (dataset.get(keyword) or "" for dataset in self.datasets)
        return [
            str(item).upper()
            for value in values
            for item in (value if isinstance(value, MultiValue) else [value])
            if item
        ]


def list_frame_tags(header: Dataset) -> list[FrameTags]:
    """Return one lookup for each frame of a file."""
    shared_groups = header.get("SharedFunctionalGroupsSequence") or [Dataset()]
    shared = (*_list_group_items(shared_groups[0]), *_list_group_items(header), header)
    frame_groups = header.get("PerFrameFunctionalGroupsSequence") or [Dataset()]
    return [FrameTags((*_list_group_items(groups), *shared)) for groups in frame_groups]


def _list_group_items(groups: Dataset) -> list[Dataset]:
    tags = (tag for tag in _FUNCTIONAL_GROUP_TAGS if tag in groups)
    return [groups[tag].value[0] for tag in tags if groups[tag].value]
