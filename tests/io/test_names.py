import pytest

from prostate_demo.io.names import classify_name, parse_b_value


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("t2", "patient1_t2 B0123_t2 B100_t2 AxT2 visit1_T2w t2_tse_FA_120 exp_t2 eT2W_TSE"),
        ("adc", "patient2_adc dADC adc_on_t2 ep2d_diff_ADC"),
        ("dwi", "b1400 b1400_on_t2 B0123_dwi ep2d_diff_TRACEW"),
        ("other", "AxT1 t1_vibe eADC diff_FA diff_ColFA diff_EXP exp_adc t2_sag"),
        (None, "patient1 patient2 B0123"),
    ],
)
def test_classify_name(kind, names):
    assert {name: classify_name(name) for name in names.split()} == dict.fromkeys(
        names.split(), kind
    )


def test_parse_b_value_never_guesses():
    expected = {"dwi_b0": 0, "b0800": 800, "DWI b=1400_501": 1400, "B0123_dwi": None}
    expected |= {"diff b 50 500 800": None, "b50_b800": None, "sub100_dwi": None}
    assert {name: parse_b_value(name) for name in expected} == expected
