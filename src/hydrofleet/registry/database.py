"""The names of the registered model and of MLflow's database, usable without importing MLflow."""

from hydrofleet.config.project import PROJECT

MODEL = PROJECT
DATABASE = "mlflow.db"
