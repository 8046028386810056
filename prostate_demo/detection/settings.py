"""A detector's size, inputs and variant."""

from typing import Literal

from prostate_demo.settings import Settings

type Architecture = Literal[
    "unet2d", "unet3d", "residual", "attention", "vnet", "unetr", "voxresnet", "se-resunet"
]
COMPARISONS = ("unet3d", "residual", "se-resunet", "attention", "vnet", "voxresnet", "unetr")
type InputSet = Literal["paper", "computed-high-b", "smoothed-high-b"]


class ExtentRule(Settings):
    """A candidate covers the connected voxels from `min(max_score, peak_fraction * its score)`."""

    max_score: float = 0.5
    peak_fraction: float = 0.85


DEFAULT_EXTENT_RULE = ExtentRule()


class DetectorSettings(Settings):
    """The defaults are the method of Hung et al. 2024.

    Attributes:
        size: The stack's slices, rows and columns.
        spacing_mm: The nominal spacing, enlarged where a gland would not fit.
        architecture: All but "unet2d" are the 3D networks that the paper compares with.
        evidential: If false, the output is a softmax trained with focal loss.
        dropout: If above 0, uncertainty is the entropy of Monte Carlo dropout passes.
        zones: Whether the gland and its peripheral zone are input channels.
        inputs: "paper" is T2, ADC and high-b. "computed-high-b" adds a high-b image computed from
            T2 and ADC (which also replaces a missing one), ADC over its gland median, and a flag
            for an acquired high-b image. "smoothed-high-b" adds the baseline's map.
        registration: Whether diffusion is registered to the T2 first.
        adjacent_slices: Whether each slice also receives its two neighbors as channels.
        input_skip: Whether the head also receives the inputs, whose absolute level instance
            normalization removes from the features.
        high_b_prior: The weight of the baseline's log-odds in the lesion logit at inference. No
            recipe sets it; weights of format version 1 do.
        score_threshold: The default threshold until `tables detector` has fitted one.
        extent: Sets a candidate's size, which depends on how wide the network's peaks are.
    """

    size: tuple[int, int, int]
    spacing_mm: tuple[float, float, float]
    width: int
    levels: int
    architecture: Architecture = "unet2d"
    attention: Literal["none", "gcsa", "glcsa"] = "glcsa"
    evidential: bool = True
    dropout: float = 0.0
    zones: bool = True
    inputs: InputSet = "paper"
    registration: bool = True
    normalization: Literal["instance", "batch"] = "instance"
    adjacent_slices: bool = False
    input_skip: bool = False
    high_b_prior: float = 0.0
    score_threshold: float = 0.5
    extent: ExtentRule = DEFAULT_EXTENT_RULE

    @property
    def channel_names(self) -> tuple[str, ...]:
        """The input channels, in the order that `compute_input_channels` stacks them."""
        computed = ("computed high-b", "relative ADC", "high-b flag")
        return (
            *("T2", "ADC", "high-b"),
            *computed * (self.inputs == "computed-high-b"),
            *("gland", "peripheral zone") * self.zones,
            *("smoothed high-b",) * (self.inputs == "smoothed-high-b"),
        )

    @property
    def channel_count(self) -> int:
        return len(self.channel_names)
