import pytest

from workbench import runtime


@pytest.fixture(scope="module", params=[pytest.param("real", marks=pytest.mark.gpu)])
def session(request):
    if not runtime.gpus():
        pytest.skip("needs a GPU")
    with runtime.Session() as session:
        yield session
