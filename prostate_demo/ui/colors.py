"""Okabe and Ito's palette, which is distinguishable with color vision deficiency."""

BLUE, SKY, GREEN = "#0072b2", "#56b4e9", "#009e73"
ORANGE, VERMILION, PINK = "#e69f00", "#d55e00", "#cc79a7"
GRAY = "#888888"

# For overlays on scans, whose background is dark in both themes.
GLAND, REFERENCE, REFERENCE_GLAND = SKY, "#2bf0b0", "#ffffff"
