"""Susceptibility artifacts of echo-planar diffusion. The spin-echo T2 is not affected.

Gas or metal perturbs the magnetic field around it. The field offset displaces signal along the
phase-encoding (anterior-posterior) axis and dephases it. Strength 0 changes nothing.
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from prostate_demo.imaging.case import Case
from prostate_demo.imaging.geometry import Floats
from prostate_demo.imaging.volume import Image, LabelMap

# Each source lies this far outside the gland's bounding box. At strength 1 it reduces the signal
# to 1/e at its range, along (slices, rows, columns).
GAS_OFFSET_MM, GAS_RANGE_MM = 6.0, (32.0, 22.0, 34.0)
IMPLANT_OFFSET_MM, IMPLANT_RANGE_MM = 60.0, (95.0, 80.0, 80.0)
MAX_DISPLACEMENT_MM = 7.0
MIN_FITTED_SIGNAL = 0.3  # a scanner writes ADC 0 below its noise threshold
ADC_NOISE = 120.0  # in 1e-6 mm²/s, added where half of the signal remains


def add_rectal_gas(case: Case, gland: LabelMap, strength: float) -> Case:
    """Distort and dephase diffusion in the posterior gland, where most cancers arise."""
    box = gland.box
    source_mm = np.array([box.center_mm[0], box.high_mm[1] + GAS_OFFSET_MM, box.center_mm[2]])
    return _apply_field_offset(case, gland, source_mm, np.array(GAS_RANGE_MM), strength, 3)


def add_hip_implant(case: Case, gland: LabelMap, strength: float) -> Case:
    """Distort and dephase diffusion from the patient's left hip toward the midline."""
    box = gland.box
    source_mm = np.array([box.high_mm[0], box.center_mm[1], box.high_mm[2] + IMPLANT_OFFSET_MM])
    return _apply_field_offset(case, gland, source_mm, np.array(IMPLANT_RANGE_MM), strength, 6)


def _apply_field_offset(
    case: Case, gland: LabelMap, source_mm: Floats, range_mm: Floats, strength: float, power: int
) -> Case:
    """Apply a field offset that decays with `power` of the distance from `source_mm`."""
    source_lps = gland.grid.to_lps(source_mm / gland.grid.spacing_mm - 0.5)
    rng = np.random.default_rng(0)

    def distort_image(image: Image) -> tuple[Floats, Floats, Floats]:
        """Return the displaced values, the Jacobian, and the fraction of signal that remains."""
        grid = image.grid
        indices = np.indices(grid.shape, dtype=np.float32)
        offsets = (indices.T - grid.to_index(source_lps)) * grid.spacing_mm / range_mm
        distance = np.maximum(np.linalg.norm(offsets, axis=-1).T, 0.1)
        field = strength**2 / distance**power
        indices[1] += MAX_DISPLACEMENT_MM * np.tanh(field) / grid.spacing_mm[1]
        values = ndimage.map_coordinates(image.data, indices, order=1, mode="nearest")
        return values, np.abs(np.gradient(indices[1], axis=1)), np.exp(-(np.minimum(field, 6) ** 2))

    adc, hbv = case.adc, case.hbv
    if adc:
        values, _, signal = distort_image(adc)
        noise = ADC_NOISE * (1 / np.maximum(signal, MIN_FITTED_SIGNAL) - 1)
        values = np.maximum(values + noise * rng.standard_normal(values.shape), 0)
        adc = Image((values * (signal > MIN_FITTED_SIGNAL)).astype(np.float32), adc.grid)
    if hbv:
        values, jacobian, signal = distort_image(hbv)
        hbv = Image((values * jacobian * signal).astype(np.float32), hbv.grid)
    return replace(case, adc=adc, hbv=hbv, synthetic=True)
