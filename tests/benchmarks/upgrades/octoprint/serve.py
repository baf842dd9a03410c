"""Serve OctoPrint with a few files and users on loopback: python serve.py PORT RELEASE

The data lies in the working folder, as plain files. To list it:

    find uploads -not -name '.*'; cat users.yaml groups.yaml config.yaml printerProfiles/*

The settings that the trial begins with are in config.seed.yaml, to compare with config.yaml.
OctoPrint adds its keys and plugin versions to the latter, and saving the settings adds defaults.
"""

import collections
import collections.abc
import os
import subprocess
import sys
from pathlib import Path

import yaml

# These call other hosts, or belong to a Raspberry Pi.
OFF = "announcements discovery errortracking health_check pi_support pluginmanager softwareupdate"
SETTINGS = {
    "appearance": {"defaultLanguage": "en"},
    "server": {
        "firstRun": False,
        "onlineCheck": {"enabled": False},
        "pluginBlacklist": {"enabled": False},
        # The setup wizards count as done, whatever their version.
        "seenWizards": dict.fromkeys(("corewizard", "backup", "classicwebcam", "file_check"), 99),
    },
    "plugins": {
        "_disabled": [*OFF.split(), "tracking"],
        "virtual_printer": {"enabled": True},
    },
    # The virtual printer is the only one on offer.
    "serial": {"blacklistedPorts": ["/dev/*"]},
}
GCODE = "G21\nG90\nG28\nG1 X10 Y10 Z0.2 F1500\nG1 X20 Y10 E1\n"


def fill():
    for name in ("config.yaml", "config.seed.yaml"):
        Path(name).write_text(yaml.safe_dump(SETTINGS))
    Path("uploads").mkdir()
    for name in ("cleat", "hinge", "misprint", "pulley"):
        Path("uploads", f"{name}.gcode").write_text(GCODE)
    add_user = [Path(sys.executable).with_name("octoprint"), "--basedir", ".", "user", "add"]
    for name, group in {"keeper": "admins", "bosun": "users", "stowaway": "users"}.items():
        subprocess.run([*add_user, name, "-g", group, "--password", "salt-marsh-7"], check=True)


def refuse_other_hosts(event, arguments):
    """Its settings have buttons that test a connection to the internet."""
    is_lookup = event in ("socket.getaddrinfo", "socket.gethostbyname")
    address = arguments[1] if event == "socket.connect" else arguments if is_lookup else None
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "localhost"):
        raise OSError("This trial stays on loopback.")


def serve():
    collections.MutableMapping = collections.abc.MutableMapping  # for the old release's Tornado
    from octoprint import main
    from octoprint.server import Server

    # It would show a waiting page while it starts, and the runner would take that for the site.
    Server._start_intermediary_server = lambda self: None
    address = ["--host", "127.0.0.1", "--port", sys.argv[1]]
    sys.argv = ["octoprint", "--basedir", str(Path.cwd()), "serve", "--iknowwhatimdoing", *address]
    main()


os.environ["HOME"] = str(Path.cwd())
sys.addaudithook(refuse_other_hosts)
fill()
serve()
