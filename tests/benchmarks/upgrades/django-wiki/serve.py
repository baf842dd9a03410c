"""Serve django-wiki with a few articles on loopback: python serve.py PORT RELEASE"""

import sys

import django
from django.conf import settings
from django.core.management import call_command

if sys.argv[2] == "old":
    # It calls a method that Python 3.9 removed, and only the class written in Python takes it back.
    sys.modules["_elementtree"] = None
    from xml.etree.ElementTree import Element

    Element.getiterator = Element.iter

DJANGO = ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles", "sites"]
PROCESSORS = [
    "django.contrib.auth.context_processors.auth",
    "django.template.context_processors.request",
    "django.template.context_processors.i18n",
    "django.contrib.messages.context_processors.messages",
    "sekizai.context_processors.sekizai",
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
    LOGIN_REDIRECT_URL="/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "wiki.db"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    INSTALLED_APPS=[
        *(f"django.contrib.{each}" for each in [*DJANGO, "humanize"]),
        *("django_nyt.apps.DjangoNytConfig", "mptt", "sekizai", "sorl.thumbnail"),
        "wiki.apps.WikiConfig",
        "wiki.plugins.attachments.apps.AttachmentsConfig",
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
    from django.http import HttpResponse
    from django.urls import include, path

    return [
        # The wiki would redirect this to its login page, whose new session can undo a login.
        path("favicon.ico", lambda request: HttpResponse(status=204)),
        path("admin/", admin.site.urls),
        path("notifications/", include("django_nyt.urls")),
        path("", include("wiki.urls")),
    ]


def fill():
    from django.contrib.auth.models import User
    from wiki.models import ArticleRevision, URLPath

    User.objects.create_superuser("keeper", "keeper@example.com", "salt-marsh-7")
    root = URLPath.create_root(title="Harbour", content="Welcome aboard.")
    for title in ("Knots", "Tides", "Buoys", "Flags", "Charts", "Lights", "Anchors"):
        page = URLPath.create_urlpath(root, title.lower(), title=title, content=f"About {title}.")
    second = ArticleRevision(title="Anchors", content="Nonsense by a vandal.")
    page.article.add_revision(second)


urlpatterns = routes()
call_command("migrate", verbosity=0)
fill()
call_command("runserver", sys.argv[1], "--noreload")
