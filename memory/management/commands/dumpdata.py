"""Django's `dumpdata`, with exact times. Its JSON drops microseconds, which sync's version marks need."""

from datetime import datetime
from typing import Any

from django.core import serializers
from django.core.management.commands import dumpdata
from django.core.serializers import json

Deserializer = json.Deserializer


class ExactEncoder(json.DjangoJSONEncoder):
    def default(self, o: Any) -> Any:
        return o.isoformat() if isinstance(o, datetime) else super().default(o)


class Serializer(json.Serializer):
    def serialize(self, *args: Any, **options: Any) -> Any:
        return super().serialize(*args, **options, cls=ExactEncoder)


class Command(dumpdata.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        serializers.register_serializer("json", __name__)
        super().handle(*args, **options)
