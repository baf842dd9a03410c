"""Serve MLflow with a few experiments, runs and models on loopback: python serve.py PORT RELEASE"""

import json
import os
import sys
from pathlib import Path

DATABASE = "sqlite:///mlflow.db"


def fill():
    from mlflow.tracking import MlflowClient

    client = MlflowClient(DATABASE, DATABASE)
    for name in ("Tides", "Winds", "Scratch"):
        experiment = client.create_experiment(name)
        for depth, title in enumerate(("baseline", "deeper", "broken"), 1):
            run = client.create_run(experiment, tags={"mlflow.runName": title}).info.run_id
            client.log_param(run, "depth", depth)
            client.log_metric(run, "error", 1 / depth)
            client.set_terminated(run)
    for name in ("Forecaster", "Obsolete"):
        client.create_registered_model(name)


def keep_to_itself():
    """It reports and fetches nothing, and its assistant finds no tool or model of this machine."""
    os.environ |= {"HOME": str(Path.cwd()), "PATH": str(Path(sys.executable).parent)}
    os.environ["GIT_PYTHON_REFRESH"] = "quiet"
    os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    providers = {"ollama": {"base_url": f"http://127.0.0.1:{sys.argv[1]}/nothing"}}
    Path(".mlflow/assistant").mkdir(parents=True)
    Path(".mlflow/assistant/config.json").write_text(json.dumps({"providers": providers}))


keep_to_itself()
fill()
storage = ["--backend-store-uri", DATABASE, "--default-artifact-root", "artifacts"]
os.execlp("mlflow", "mlflow", "server", "--port", sys.argv[1], "--workers", "1", *storage)
