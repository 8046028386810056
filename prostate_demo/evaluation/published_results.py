"""Figures that the two papers report, to stand beside ours."""

# Pan et al. 2019. Dice on its validation set, then on its test set without and with smoothing.
PAN_TABLE_1 = {"stage 1": 0.849, "variable-input": 0.886, "dropout": 0.880}
PAN_TABLE_2 = {"whole": (0.905, 0.904), "apex": (0.861, 0.861), "base": (0.890, 0.889)}
# R with slice Dice, and with slice HD.
PAN_TABLE_3 = {
    "variable-input": {
        "mean_probability": (0.833, -0.542),
        "probability_std": (-0.783, 0.499),
        "pairwise_dice": (0.815, -0.431),
    },
    "dropout": {
        "mean_probability": (0.815, -0.446),
        "probability_std": (-0.679, 0.241),
        "pairwise_dice": (0.681, 0.037),
    },
}
PAN_DICE_RMSE, PAN_HD_RMSE_MM = 0.16, 3.85

# Hung et al. 2024, tables 1 and 2: sensitivity at 0.5 to 3 false positives per patient.
HUNG_TABLES = {
    "U-Net (652 of their own patients)": (0.659, 0.715, 0.740, 0.768, 0.789, 0.801),
    "+ GCSA": (0.654, 0.724, 0.772, 0.813, 0.833, 0.841),
    "+ GCSA + EC loss": (0.671, 0.760, 0.805, 0.813, 0.833, 0.850),
    "+ GLCSA + EC loss": (0.687, 0.760, 0.801, 0.841, 0.854, 0.870),
    "MC dropout (1,293 PI-CAI patients)": (0.540, 0.677, 0.717, 0.743, 0.752, 0.779),
    "Evidential (the same patients)": (0.642, 0.726, 0.761, 0.792, 0.819, 0.827),
}
