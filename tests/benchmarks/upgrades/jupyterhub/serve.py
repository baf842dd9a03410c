"""Serve JupyterHub with a few users on loopback: python serve.py PORT RELEASE

The tasks speak to the hub itself. It needs a proxy, which is started here, since one that the hub
starts would outlive the trial.
"""

import os
import subprocess
import sys
from pathlib import Path

port = int(sys.argv[1])
SETTINGS = f"""
c.JupyterHub.hub_bind_url = "http://127.0.0.1:{port}"
c.JupyterHub.bind_url = "http://127.0.0.1:{port + 1}"
c.ConfigurableHTTPProxy.api_url = "http://127.0.0.1:{port + 2}"
c.ConfigurableHTTPProxy.should_start = False
c.JupyterHub.authenticator_class = "dummy"
c.JupyterHub.default_url = "/hub/home"
c.JupyterHub.spawner_class = "simple"
c.DummyAuthenticator.password = "salt-marsh-7"
c.Authenticator.admin_users = {{"keeper", "purser"}}
c.Authenticator.allowed_users = {{"bosun", "cook", "pilot", "stowaway"}}
"""

Path("settings.py").write_text(SETTINGS)
os.environ["CONFIGPROXY_AUTH_TOKEN"] = "only-for-this-trial"
addresses = f"--ip 127.0.0.1 --port {port + 1} --api-ip 127.0.0.1 --api-port {port + 2}"
subprocess.Popen([Path(sys.executable).with_name("configurable-http-proxy"), *addresses.split()])
os.execv(sys.executable, [sys.executable, "-m", "jupyterhub", "-f", "settings.py"])
