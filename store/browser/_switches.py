"""Chromium's command line."""

# A second --disable-features replaces Playwright's own list, so this one repeats that list. A test
# checks that the two agree.
_PLAYWRIGHT_DISABLES = (
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "SuppressFullscreenFromUnfocusedView",
    "TcpPortRandomizationWin",
    "ThirdPartyStoragePartitioning",
    "msEdgeUpdateLaunchServicesPreferredVersion",
    "msForceBrowserSignIn",
)
_PLAYWRIGHT_ENABLES = ("CDPScreenshotNewSurface", "SkipListAccountsWithoutGaiaCookies")

# Chromium would build a hidden page for its address bar in every context.
_ADDRESS_BAR = ("WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup")
# It would also start a renderer in advance, which the next context cannot use.
_NO_SPARE_RENDERER = "SpareRendererForSitePerProcess"
# No interception sees what a page's speculation rules fetch ahead. Chromium has no switch that
# turns that off, so the number of prefetches at a time is set to none.
_NO_PRERENDER = "Prerender2"
_NO_PREFETCH = (
    "PrefetchSchedulerTesting:kPrefetchSchedulerTestingActiveSetSizeLimitForBase/0"
    "/kPrefetchSchedulerTestingActiveSetSizeLimitForBurst/0"
)

# Chromium would ask Google about each form, for updates, and for a list of accounts.
_NO_AUTOFILL_SERVER = "AutofillServerCommunication"
_NO_OTHER_CALLS = (
    "--component-updater=url-source=about:blank",
    "--gaia-url=https://localhost:1",  # Chromium refuses this port, so it opens no connection
)

# A worker whose script we have replaced counts as public, and could not reach a local address.
_NO_LOCAL_NETWORK_CHECKS = "LocalNetworkAccessChecks"

SWITCHES = (
    *_NO_OTHER_CALLS,
    "--disable-features="
    + ",".join(
        [
            *_PLAYWRIGHT_DISABLES,
            *_ADDRESS_BAR,
            _NO_SPARE_RENDERER,
            _NO_PRERENDER,
            _NO_AUTOFILL_SERVER,
            _NO_LOCAL_NETWORK_CHECKS,
        ]
    ),
    "--enable-features=" + ",".join([*_PLAYWRIGHT_ENABLES, _NO_PREFETCH]),
)
