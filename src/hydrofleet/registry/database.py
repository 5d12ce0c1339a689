"""The names that hydrofleet has in MLflow."""

MODEL = "hydrofleet"
DATABASE = "mlflow.db"
