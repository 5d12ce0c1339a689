"""The names of the registered model and of MLflow's database, usable without importing MLflow."""

MODEL = "hydrofleet"
DATABASE = "mlflow.db"
