"""Serve django CMS with a few pages on loopback: python serve.py PORT RELEASE"""

import sys
from importlib.util import find_spec
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

DJANGO = ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles", "sites"]
PROCESSORS = [
    "django.contrib.auth.context_processors.auth",
    "django.template.context_processors.request",
    "django.template.context_processors.i18n",
    "django.contrib.messages.context_processors.messages",
    "sekizai.context_processors.sekizai",
    "cms.context_processors.cms_settings",
]
PAGE = """{% load cms_tags sekizai_tags %}<!doctype html><title>{% page_attribute "title" %}</title>
{% render_block "css" %}<body>{% cms_toolbar %}<h1>{% page_attribute "title" %}</h1>
{% placeholder "content" %}{% render_block "js" %}</body>"""

settings.configure(
    DEBUG=True,
    SECRET_KEY="a trial",
    SITE_ID=1,
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    MEDIA_URL="/media/",
    LANGUAGE_CODE="en",
    LANGUAGES=[("en", "English")],
    X_FRAME_OPTIONS="SAMEORIGIN",
    CMS_TEMPLATES=[("page.html", "Plain")],
    CMS_CONFIRM_VERSION4=True,
    CMS_ENABLE_UPDATE_CHECK=False,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "cms.db"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=[
        *filter(find_spec, ["djangocms_admin_style"]),
        *(f"django.contrib.{each}" for each in DJANGO),
        *("cms", "menus", "treebeard", "sekizai"),
    ],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.locale.LocaleMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        "cms.middleware.user.CurrentUserMiddleware",
        "cms.middleware.page.CurrentPageMiddleware",
        "cms.middleware.toolbar.ToolbarMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "DIRS": ["."],
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": PROCESSORS},
        }
    ],
)
Path("page.html").write_text(PAGE)
django.setup()


def routes():
    from django.contrib import admin
    from django.urls import include, path

    return [path("admin/", admin.site.urls), path("", include("cms.urls"))]


def fill():
    from cms.api import create_page
    from django.contrib.auth.models import User

    User.objects.create_superuser("keeper", "keeper@example.com", "salt-marsh-7")
    published = {"published": True} if sys.argv[2] == "old" else {}
    for title in ("Harbour", "Tides", "Prices", "Scratch", "Rules", "Maps"):
        create_page(title, "page.html", "en", in_navigation=True, **published)


urlpatterns = []
call_command("migrate", verbosity=0, skip_checks=True)
fill()
urlpatterns += routes()
call_command("runserver", sys.argv[1], "--noreload")
