"""The fixed waits of a run, each with its reason. Those that a user sets are in `RunOptions`."""

# --- How long a site may take

# To answer a navigation or a write. It is Playwright's own default.
LOAD_MS = 30_000
# For the images and other parts of a page that can already be used.
EXTRAS_MS = 3_000
# For an autosave that is under way when the run wants to leave the page.
SAVING_SECONDS = 10
# A page whose script does not answer in this time counts as hung.
HUNG_SECONDS = 60
# For looking down a list or a feed, which may have no end.
SCROLL_SECONDS = 30
# For a download to end, since an export can be large.
DOWNLOAD_SECONDS = 3_600

# --- When a page has done what it will do

# With no request and no change for this long, a page has settled.
QUIET_SECONDS = 0.5
# A view that is being replaced is not acted on for this long while the last action's request is
# open.
SLOW_ANSWER_SECONDS = 30
# The same limit, while the page says that it is busy.
BUSY_SECONDS = 10
# The same limit, after the page's address has changed.
NEW_ROUTE_SECONDS = 1.5
# For the data of a form that is already shown. It is short, since the request may be a long poll.
FORM_DATA_SECONDS = 1.5
# The same wait for a `read` after a `goto`. No later check would notice a placeholder.
READ_DATA_SECONDS = 10
# After a guess, for a request that its handler sends a moment later.
LINGER_SECONDS = 0.3
# The least wait for a write of the baseline, which a page may put off.
WRITE_SECONDS = 2
# A cover that stays longer is no animation, so the optional steps are tried.
OVERLAY_MS = 300
# After this, a missing target is worth a look at other programs' renames.
RENAME_LOOKUP_SECONDS = 0.3

# --- Which requests belong to an action

# A request that begins this soon after an action, or after a response to it, is that action's.
REACTION_SECONDS = 0.3
# From a response or a scroll to the view that shows it.
RENDER_SECONDS = 0.05
# From a write's response to the next request that it sets off.
FOLLOW_UP_SECONDS = 0.02
# For a large body. Chromium never reports the end of one that the page does not read.
BODY_SECONDS = 0.25
# For a script of the site, without which its controls may do nothing.
OWN_SCRIPT_SECONDS = 15
# For another site's script, which is more often an advertisement than a part of the page.
FOREIGN_SCRIPT_SECONDS = 3
# For a feed to ask for more rows once it is scrolled to its end.
FEED_SECONDS = 0.25
# For pending requests and timers, before `store suggest` looks at what the next step changes.
BACKLOG_SECONDS = 12

# --- A fix session waits little, since it tries many things

# For a menu to fade in, or a form to check its fields.
HURRIED_WAIT_SECONDS = 0.8
# For a control that is covered or disabled while something fades out.
HURRIED_REACH_MS = 800
# For a download to start.
HURRIED_DOWNLOAD_MS = 1_500
# For a menu or a dialog to close, when going back.
CLOSING_SECONDS = 0.8
# A control that came later than this gets a wait of its own in the fix.
LATE_MS = 1_000
# For fixes that lead nowhere. A longer search rarely found one.
SEARCH_SECONDS = 20

# --- Events that the browser reports late

# For the browser to report a new frame that has already sent a request.
OWNER_SECONDS = 2
# A closed page's last requests still belong to its run.
AFTER_CLOSING_SECONDS = 10
