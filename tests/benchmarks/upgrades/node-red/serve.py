"""Serve Node-RED with three flows on loopback: python serve.py PORT RELEASE"""

import json
import os
import sys
from pathlib import Path

tabs = [{"id": name.lower(), "type": "tab", "label": name} for name in ("Pumps", "Lights", "Spare")]
place = {"z": "pumps", "y": 100}
start = {"id": "start", "type": "inject", "name": "Start pump", "x": 200, "wires": [["log"]]}
log = {"id": "log", "type": "debug", "name": "Pump log", "x": 450, "active": True, "wires": []}
note = {"id": "note", "type": "comment", "name": "Old remark", "x": 200, "y": 220, "wires": []}
sends = {"payload": "running", "payloadType": "str", "topic": "", "repeat": "", "once": False}
flows = [*tabs, place | start | sends, place | log, place | note]
Path("flows.json").write_text(json.dumps(flows))
Path("settings.js").write_text("module.exports = {uiHost: '127.0.0.1', credentialSecret: false}")
command = str(Path(sys.prefix, "node_modules/.bin/node-red"))
os.execv(command, [command, "-p", sys.argv[1], "-u", ".", "-s", "./settings.js", "flows.json"])
