"""Serve django-helpdesk with a few tickets on loopback: python serve.py PORT RELEASE"""

import sys
from importlib.util import find_spec

import django
from django.conf import settings
from django.core.management import call_command

DJANGO = ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles", "sites"]
# Each release brings those of these that it needs.
HELPERS = ["markdown_deux", "bootstrapform", "bootstrap4form", "rest_framework"]
PROCESSORS = [
    "django.contrib.auth.context_processors.auth",
    "django.template.context_processors.request",
    "django.template.context_processors.static",
    "django.contrib.messages.context_processors.messages",
]

settings.configure(
    DEBUG=True,
    SECRET_KEY="a trial",
    SITE_ID=1,
    USE_TZ=True,
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    MEDIA_ROOT="media",
    MEDIA_URL="/media/",
    LOGIN_URL="/login/",
    EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend",
    HELPDESK_TEAMS_MODE_ENABLED=False,
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "helpdesk.db"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=[
        *(f"django.contrib.{each}" for each in [*DJANGO, "humanize"]),
        *filter(find_spec, HELPERS),
        "helpdesk",
    ],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {"context_processors": PROCESSORS},
        }
    ],
)
django.setup()


def routes():
    from django.contrib import admin
    from django.urls import include, path

    return [path("admin/", admin.site.urls), path("", include("helpdesk.urls"))]


def fill():
    from django.contrib.auth.models import User
    from helpdesk.models import Queue, Ticket

    User.objects.create_superuser("keeper", "keeper@example.com", "salt-marsh-7")
    queue = Queue.objects.create(title="Repairs", slug="repairs", email_address="q@example.com")
    for title in ("Leaking tap", "Loose plank", "Dim lamp", "Spam", "Stuck gate", "Torn flag"):
        more = {"description": "Please look.", "submitter_email": "guest@example.com"}
        Ticket.objects.create(title=title, queue=queue, **more)


urlpatterns = routes()
call_command("migrate", verbosity=0)
fill()
call_command("runserver", sys.argv[1], "--noreload")
