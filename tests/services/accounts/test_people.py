import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from memory.core.errors import AlreadyExists, InvalidInput, RateLimited, WunderlandError
from memory.services.accounts import people
from tests.support import owner

pytestmark = [pytest.mark.postgres, pytest.mark.django_db(transaction=True)]


def errors_of(work, threads):
    ready = threading.Barrier(threads)

    def run(_):
        connection.ensure_connection()
        ready.wait()
        try:
            work()
        except WunderlandError as error:
            return type(error)
        finally:
            connection.close()
        return None

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(run, range(threads)))


def test_tries_that_come_at_once_are_throttled_too():
    owner()
    errors = errors_of(lambda: people.check_password("mate", "wrong", "127.0.0.1"), 12)
    assert errors.count(InvalidInput) == 5
    assert errors.count(RateLimited) == 7


def test_of_invitations_that_come_at_once_one_gets_the_name():
    admin = owner()
    errors = errors_of(lambda: people.invite(admin, "mate", None), 4)
    assert errors.count(AlreadyExists) == 3
