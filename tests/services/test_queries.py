from concurrent.futures import ThreadPoolExecutor

import pytest

from memory.models import Label
from memory.services.queries import built_once, built_once_per_thread


@pytest.mark.django_db
@pytest.mark.parametrize(("decorator", "times"), [(built_once, 1), (built_once_per_thread, 2)])
def test_a_query_is_kept_for_all_threads_or_for_each_and_its_rows_never_are(decorator, times):
    built = []

    @decorator
    def named(name):
        built.append(name)
        return Label.objects.filter(name=name)

    assert not named("sales")
    label = Label.objects.create(name="sales")
    assert list(named("sales")) == [label]
    with ThreadPoolExecutor(1) as thread:
        thread.submit(named, "sales").result()
    assert len(built) == times
