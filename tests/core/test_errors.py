import pytest

from memory.core.errors import Ambiguous, HttpRefusal, NotFound, Stale, from_code


@pytest.mark.parametrize(
    "error",
    [
        NotFound("There is no such agent."),
        Stale("The memory has changed.", "- Likes tea\n", "abc"),
        Ambiguous("ada", ["ada@one", "ada@two"]),
        HttpRefusal("Use GET here.", 405),
    ],
)
def test_a_client_rebuilds_an_error_with_the_code_that_the_server_sent(error):
    body = error.describe()
    rebuilt = from_code(body["code"], body["message"], body)
    assert rebuilt.code == body["code"]
    assert rebuilt.describe() == body
