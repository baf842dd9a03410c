"""Serve an Oscar shop with a few books on loopback: python serve.py PORT RELEASE"""

import sys

import django
import oscar
from django.conf import settings
from django.core.management import call_command
from oscar import defaults

PROCESSORS = [
    "django.contrib.auth.context_processors.auth",
    "django.template.context_processors.request",
    "django.template.context_processors.i18n",
    "django.contrib.messages.context_processors.messages",
    "oscar.apps.search.context_processors.search_form",
    "oscar.apps.checkout.context_processors.checkout",
    "oscar.core.context_processors.metadata",
]

settings.configure(
    **{name: value for name, value in vars(defaults).items() if name.isupper()},
    DEBUG=True,
    SECRET_KEY="a trial",
    SITE_ID=1,
    USE_TZ=True,
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    MEDIA_ROOT="media",
    MEDIA_URL="/media/",
    LOGIN_REDIRECT_URL="/accounts/",
    EMAIL_BACKEND="django.core.mail.backends.locmem.EmailBackend",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
    AUTHENTICATION_BACKENDS=["oscar.apps.customer.auth_backends.EmailBackend"],
    HAYSTACK_CONNECTIONS={"default": {"ENGINE": "haystack.backends.simple_backend.SimpleEngine"}},
    INSTALLED_APPS=[*oscar.INSTALLED_APPS, "sorl.thumbnail"],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
        "oscar.apps.basket.middleware.BasketMiddleware",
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
    from django.apps import apps
    from django.urls import include, path

    shop = include(apps.get_app_config("oscar").urls[0])
    return [path("i18n/", include("django.conf.urls.i18n")), path("", shop)]


def fill():
    from django.contrib.auth.models import User
    from oscar.core.loading import get_model

    def make(model, **fields):
        return get_model(*model.split(".")).objects.create(**fields)

    User.objects.create_superuser("keeper", "keeper@example.com", "salt-marsh-7")
    make("address.Country", iso_3166_1_a2="GB", printable_name="Britain", is_shipping_country=True)
    books, partner = (
        make("catalogue.ProductClass", name="Book"),
        make("partner.Partner", name="Mill"),
    )
    shelf = get_model("catalogue", "Category").add_root(name="Sea")
    for title in ("Tide tables", "Knots", "Old charts"):
        book = make("catalogue.Product", title=title, product_class=books)
        make("catalogue.ProductCategory", product=book, category=shelf)
        price = "price_excl_tax" if sys.argv[2] == "old" else "price"
        stock = {"partner": partner, "partner_sku": title, "num_in_stock": 20, price: 12}
        make("partner.StockRecord", product=book, **stock)


urlpatterns = routes()
call_command("migrate", verbosity=0)
fill()
call_command("runserver", sys.argv[1], "--noreload")
