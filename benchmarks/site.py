"""The real command, with one more route: an empty view behind all the middleware."""

import os

import django
from django.http import HttpResponse
from django.urls import path

from wunderland_site import cli, data_folder

os.environ["DJANGO_SETTINGS_MODULE"] = "wunderland_site.settings"
data_folder.prepare()
django.setup()

from wunderland_site import urls  # noqa: E402

urls.urlpatterns.insert(0, path("empty/", lambda request: HttpResponse()))
if __name__ == "__main__":
    cli.main()
