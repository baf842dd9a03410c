"""Serve MLflow with a few experiments, runs and models on loopback: python serve.py PORT RELEASE"""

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


os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
fill()
storage = ["--backend-store-uri", DATABASE, "--default-artifact-root", "artifacts"]
os.execlp("mlflow", "mlflow", "server", "--port", sys.argv[1], "--workers", "1", *storage)
