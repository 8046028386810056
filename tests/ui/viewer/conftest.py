import pytest

from prostate_demo.ui.state.catalog import AnalyzedCase, CatalogEntry


@pytest.fixture
def analyzed_case(analysis, phantom):
    return AnalyzedCase(CatalogEntry("phantom", "Phantom", lambda: phantom), analysis, phantom[1])
