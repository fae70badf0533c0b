import pytest

from support.browser import open_browser
from support.web_app import require_modules


@pytest.fixture(autouse=True, scope="session")
def _require_web_extra():
    require_modules("aiohttp", "simplejpeg")


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser
