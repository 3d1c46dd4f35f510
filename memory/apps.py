from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in
from django.db.backends.signals import connection_created


class MemoryConfig(AppConfig):
    name = "memory"
    verbose_name = "Wunderland Memory"

    def ready(self) -> None:
        from memory.services import database
        from memory.services.accounts import signin

        user_logged_in.connect(signin.audit_login)
        connection_created.connect(database.notice_pooler)
