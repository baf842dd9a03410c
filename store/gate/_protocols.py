"""What is known of standards and frameworks. It is all data, and all here.

The first part says how a request is read. The second part can only make the gate stricter, or let a
run go on after a request was dropped. Nothing in the second part lets a request out.
"""

import re

# The methods that IANA's HTTP Method Registry marks as safe.
SAFE_METHODS = frozenset(
    {"GET", "HEAD", "OPTIONS", "TRACE", "PROPFIND", "REPORT", "SEARCH", "QUERY", "PRI"}
)

GRAPHQL_KEYS = frozenset({"query", "variables", "operationName", "extensions"})
PERSISTED_DIGEST = "extensions.persistedQuery.sha256Hash"

# The headers that the browser sets, those that say who asks, and those for tracing.
UNCOMPARED_HEADERS = re.compile(
    r"accept-(charset|encoding|language)|sec-.*|access-control-.*|proxy-.*|user-agent|referer"
    r"|origin|host|dnt|content-length|cache-control|pragma|priority|if-modified-since"
    r"|if-none-match|upgrade-insecure-requests|service-worker.*"
    r"|cookie|authorization"
    r"|traceparent|tracestate|baggage|sentry-trace"
)

# Jupyter's kernel sockets, and the parts of a message in their binary framing.
KERNEL_SOCKETS = re.compile(r"/api/kernels/[^/]+/channels")
KERNEL_PARTS = (b"channel", b"header", b"parent_header", b"metadata", b"content")

# The exact names under which frameworks send an anti-forgery token, or their signed form state.
TOKEN_FIELDS = frozenset(
    {
        "csrfmiddlewaretoken",  # Django
        "authenticity_token",  # Rails
        "_token",  # Laravel
        "_csrf",  # Spring, Express
        "_csrf_token",  # Phoenix
        "csrf_token",  # Flask
        "_xsrf",  # Tornado
        "_wpnonce",  # WordPress
        "form_token",  # Drupal
        "form_build_id",
        "form_key",  # Magento
        "sesskey",  # Moodle
        "__RequestVerificationToken",  # ASP.NET
        "__VIEWSTATE",
        "__EVENTVALIDATION",
        '"javax.faces.ViewState"',  # Jakarta Faces; a name with a dot is quoted
        '"jakarta.faces.ViewState"',
        "header x-csrftoken",
        "header x-csrf-token",
        "header x-xsrftoken",
        "header x-xsrf-token",
        "header requestverificationtoken",
        "header x-wp-nonce",
    }
)
NESTED_TOKEN_FIELDS = ("[_token]", "[_csrf_token]")  # Symfony puts its form's name in front

# ---- The second part.

METHOD_OVERRIDE = re.compile(r"\??_method|header x-(http-)?method(-override)?")

# Requests that name their handler only by position or by label: by address, and by a field.
OPAQUE_ADDRESSES = re.compile(
    r"/_stcore/stream"  # Streamlit
    r"|/_blazor"  # Blazor Server
    r"|[?&]v-r=uidl"  # Vaadin
    r"|\?\d+-\d+\.\w*-"  # Wicket
)
OPAQUE_FIELDS = re.compile(
    r"fn_index"  # Gradio
    r"|.*\.listener_id"  # NiceGUI
    r"|.*\.msg_data\..*"  # Bokeh and Panel
    r"|objectIds\.0"  # marimo
    r"|payload\.eventTarget"  # Flet
)

# Messages that keep a connection alive. Socket.IO opens one with 40, and closes it with 41.
HEARTBEATS = re.compile(
    rb"\W*(\d|4[01]|2probe|((type|event|msg)\W+)?(ping|pong|heartbeat|6))\W*", re.I
)
LOGINS = re.compile(r"\b((log|sign)[ _-]?(in|on)|sessions?)\b", re.IGNORECASE)
LOGIN_PAGES = re.compile(r"(log|sign)[_-]?in(\.\w+)?/?$", re.I)
RETURN_FIELDS = re.compile(r"next|(return|redirect)[_-]?(to|url|path)?", re.I)
TOGGLES = re.compile(r"toggle|switch|flip", re.I)
DESTROYS = re.compile(
    r"(?<![a-z])(delete|destroy|remove|purge|wipe|erase|revoke|unsubscribe|log_?out)(?![a-z])", re.I
)

# Fields that name the operation. A baseline never learns that they may vary.
OPERATION_FIELDS = re.compile(
    r"(^|[\W_])(method|method-override|action|op|operation|operationName|query|sha256Hash|do|cmd"
    r"|command|intent)$",
    re.I,
)
