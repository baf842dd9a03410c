"""What is known of particular protocols and frameworks. It is all data, and all here.

Only `READING_PATHS` and the GraphQL keys can let out a request that matches nothing.
"""

import re

# A POST whose whole last path segment is one of these only reads.
READING_PATHS = frozenset({"search", "_search", "paginate", "filter", "count", "autocomplete"})
READING_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})
METHOD_OVERRIDE = re.compile(r"\??_method|header x-(http-)?method(-override)?")

GRAPHQL_KEYS = frozenset({"query", "variables", "operationName", "extensions"})
PERSISTED_DIGEST = "extensions.persistedQuery.sha256Hash"

# Headers that the browser sets, or that only say who asks and in which form to answer.
IGNORED_HEADERS = re.compile(
    r"accept(-.*)?|sec-.*|access-control-.*|proxy-.*|user-agent|referer|origin|host|cookie|dnt"
    r"|authorization|content-length|cache-control|pragma|priority|if-modified-since|if-none-match"
    r"|upgrade-insecure-requests|service-worker.*|x-requested-with"
    r"|traceparent|tracestate|baggage|sentry-trace|newrelic|b3|x-b3-.*|x-datadog-.*"
)

# Fields whose value, or whose own name, is the digest of the code to run.
HANDLER_FIELDS = re.compile(
    r"(.*\.)?sha256Hash|\??(doc_id|documentId|queryId)|header next-action|(.*_)?\$ACTION_.*"
)

# Fields that guard a form against forgery. The name counts only in a hidden field, or with a
# value that looks generated.
TOKEN_FIELDS = re.compile(
    r"[cx]srf|nonce|authenticity|viewstate|eventvalidation|verificationtoken|^_token$", re.I
)

# For the addresses of a protocol, the fields in which it keeps its own session and counters.
SESSION_FIELDS = (
    (re.compile(r"[?&]EIO=\d"), re.compile(r"\?(t|sid)")),  # Engine.IO and Socket.IO
    (re.compile(r"[?&]_rsc="), re.compile(r"\?_rsc")),  # Next.js
    (re.compile(r"/queue/(join|data)"), re.compile(r"\??session_hash")),  # Gradio
)

# Jupyter's kernel sockets, and the parts of a message in their binary framing.
KERNEL_SOCKETS = re.compile(r"/api/kernels/[^/]+/channels")
KERNEL_PARTS = (b"channel", b"header", b"parent_header", b"metadata", b"content")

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

# The name of a submit button that a framework counted out.
COUNTED_NAMES = re.compile(r"j_idt?\d+|ctl\d\d+$")  # JSF, ASP.NET

# The rest only ever makes the gate stricter, or says whether the run goes on after a drop.
HEARTBEATS = re.compile(rb"\W*(\d|2probe|((type|event)\W+)?(ping|pong|heartbeat))\W*", re.I)
ANALYTICS_PATHS = re.compile(r"/(analytics|telemetry|metrics|rum|collect|envelope|track|batch)\b")
TOGGLES = re.compile(r"toggle|switch|flip", re.I)
DESTROYS = re.compile(
    r"(?<![a-z])(delete|destroy|remove|purge|wipe|erase|revoke|unsubscribe|log_?out)(?![a-z])"
)
# Field names that say what to do, and to which record.
OPERATION_FIELDS = re.compile(
    r"(^|[\W_])(method|method-override|action|op|operation|do|cmd|command|intent|mode|force|all"
    r"|delete|remove|destroy|purge|permanent|permanently|publish)$",
    re.I,
)
RECORD_FIELDS = re.compile(r"(^|[\W_])(ids?|pk|uuid)(\[\])?$|[a-z]Ids?$")
# Parts of a path that a new release may add or drop.
FILLERS = re.compile(
    r"api|rest|ajax|admin|edit|update|change|v\d+|(en|de|fr|es|it|pt|nl|pl|ru|ko|ja|zh)(-\w\w)?"
)
