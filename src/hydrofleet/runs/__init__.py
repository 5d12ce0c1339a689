"""What the steps of one run share: its job, features, trainers, history and report."""
