"""Django's settings, read from environment variables."""

import hashlib
import os
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit

from csp.constants import NONE, SELF

from memory.core import limits
from memory.core.environment import environment
from wunderland_site import data_folder, variables

_DATA_DIR = environment().data_dir
_PACKAGE = Path(__file__).resolve().parent
# The wheel has templates/ and static/ inside this package; a checkout has them beside it.
_ASSETS = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
# The API's docs page needs ninja's assets. As an installed app, it would slow each start by a third.
_NINJA = Path(str(distribution("django-ninja").locate_file("ninja")))

DEBUG = False
SECRET_KEY = os.environ.get("WUNDERLAND_SECRET_KEY", "") or data_folder.secret_key()
EXTRA_HOSTS = variables.comma_separated("WUNDERLAND_ALLOWED_HOSTS")
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *EXTRA_HOSTS]
PUBLIC_URL = variables.address("WUNDERLAND_PUBLIC_URL")
TRUSTED_PROXIES = variables.comma_separated("WUNDERLAND_TRUSTED_PROXIES")
PROXY_USER_HEADER = os.environ.get("WUNDERLAND_PROXY_USER_HEADER", "")
PROXY_GROUPS_HEADER = os.environ.get("WUNDERLAND_PROXY_GROUPS_HEADER", "")
OIDC_ISSUER = os.environ.get("WUNDERLAND_OIDC_ISSUER", "")
OIDC_CLIENT_ID = os.environ.get("WUNDERLAND_OIDC_CLIENT_ID", "")
OIDC_CLIENT_SECRET = os.environ.get("WUNDERLAND_OIDC_CLIENT_SECRET", "")
OIDC_SCOPES = os.environ.get("WUNDERLAND_OIDC_SCOPES", "openid profile email")
OIDC_GROUPS_CLAIM = os.environ.get("WUNDERLAND_OIDC_GROUPS_CLAIM", "groups")
OIDC_ALLOWED_DOMAINS = variables.comma_separated("WUNDERLAND_OIDC_ALLOWED_DOMAINS")
OIDC_ALLOWED_GROUPS = variables.comma_separated("WUNDERLAND_OIDC_ALLOWED_GROUPS")
OIDC_LOGIN_HOURS = variables.number("WUNDERLAND_OIDC_LOGIN_HOURS", 8.0)
GROUP_MAP = os.environ.get("WUNDERLAND_GROUP_MAP", "")
GROUP_DAYS = variables.number("WUNDERLAND_GROUP_DAYS", 7.0)
if PUBLIC_URL.startswith("https://"):
    ALLOWED_HOSTS.append(urlsplit(PUBLIC_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
    CSRF_COOKIE_SECURE = SESSION_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_SECONDS = 365 * 24 * 60 * 60
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    # HSTS preload lets anyone put the domain on browsers' lists, which is its owner's decision.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
ROOT_URLCONF = "wunderland_site.urls"
RATE_LIMIT = variables.whole_number("WUNDERLAND_RATE_LIMIT", 6000)
WEBHOOK_URL = os.environ.get("WUNDERLAND_WEBHOOK_URL", "")
WEBHOOK_SECRET = os.environ.get("WUNDERLAND_WEBHOOK_SECRET", "")
LLM_URL = os.environ.get("WUNDERLAND_LLM_URL", "").strip()
LLM_MODEL = os.environ.get("WUNDERLAND_LLM_MODEL", "").strip()
LLM_KEY = os.environ.get("WUNDERLAND_LLM_KEY", "").strip()
# `services.retention` checks these four.
KEEP_VERSIONS_DAYS = os.environ.get("WUNDERLAND_KEEP_VERSIONS_DAYS", "")
KEEP_REMOVED_LINES_DAYS = os.environ.get("WUNDERLAND_KEEP_REMOVED_LINES_DAYS", "")
KEEP_PROPOSALS_DAYS = os.environ.get("WUNDERLAND_KEEP_PROPOSALS_DAYS", "")
KEEP_AUDIT_DAYS = os.environ.get("WUNDERLAND_KEEP_AUDIT_DAYS", "")
METRICS_TOKEN = os.environ.get("WUNDERLAND_METRICS_TOKEN", "").strip()
SCAN_SECONDS = variables.number("WUNDERLAND_SCAN_SECONDS", None)

INSTALLED_APPS = [
    "memory",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_ace",
    "django_htmx",
]

MIDDLEWARE = [
    "memory.web.proxy.trust_only_proxies",
    "memory.web.proxy.restore_etags",
    "django.middleware.security.SecurityMiddleware",
    "django.middleware.common.CommonMiddleware",
    "memory.web.middleware.limit_request_size",
    "memory.api.middleware.answer_api_routes",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "memory.web.middleware.never_store_pages",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "memory.web.proxy.SingleSignOn",
    "memory.web.proxy.follow_proxy",
    "memory.web.proxy.SignOutSuspended",
    "memory.web.middleware.SignInRequired",
    "memory.web.idempotency.OnceOnly",
    "django.contrib.messages.middleware.MessageMiddleware",
    "memory.web.middleware.messages_as_toasts",
    "memory.web.middleware.ApplicationErrors",
]

_CACHED_LOADER = (
    "django.template.loaders.cached.Loader",
    ["django.template.loaders.filesystem.Loader", "django.template.loaders.app_directories.Loader"],
)
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_ASSETS / "templates", _NINJA / "templates"],
        "OPTIONS": {
            # As an installed app, template_partials would import Django's admin at each start.
            "loaders": [("template_partials.loader.Loader", [_CACHED_LOADER])],
            "libraries": {"partials": "template_partials.templatetags.partials"},
            "builtins": ["memory.templatetags.forms"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "memory.web.navigation.context",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_ASSETS / "static", _NINJA / "static"]

DATABASES = {"default": variables.database(_DATA_DIR / "memory.sqlite3")}
DATABASES["default"] |= {"CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}
if DATABASES["default"]["ENGINE"].endswith("sqlite3"):
    DATABASES["default"]["OPTIONS"] = {
        # fullfsync matters on macOS alone, where a plain fsync leaves the data in the drive's cache.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON",
        # A deferred transaction fails at once, without waiting, if another writer got there first.
        "transaction_mode": "IMMEDIATE",
        "timeout": variables.number("WUNDERLAND_DATABASE_TIMEOUT", 15.0),
    }
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "memory.User"
AUTHENTICATION_BACKENDS = ["django.contrib.auth.backends.ModelBackend", "memory.web.proxy.ProxyBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]
LOGIN_URL = "login"
LOGOUT_REDIRECT_URL = "login"
# Cookies ignore the port, so two servers on one machine would sign each other out.
SESSION_COOKIE_NAME = (
    f"wunderland_{hashlib.sha256(str(DATABASES['default']['NAME']).encode()).hexdigest()[:8]}"
)
CSRF_FAILURE_VIEW = "memory.web.errors.csrf_failure"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "base-uri": [NONE],
        "connect-src": [SELF],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
        "img-src": [SELF],
        "script-src": [SELF],
        "style-src": [SELF],
    }
}
# A form encodes each line end as six bytes, so the largest allowed memory can need this much.
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000  # the conflict resolver sends a field for each clash

USE_I18N = False
TIME_ZONE = "UTC"

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{levelname} {name}: {message}", "style": "{"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "plain"},
        "progress": {"class": "logging.StreamHandler"},
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"level": "ERROR"},
        "django.security.DisallowedHost": {"level": "CRITICAL"},
        "memory.core.recall.model_download": {"handlers": ["progress"], "propagate": False},
    },
}
