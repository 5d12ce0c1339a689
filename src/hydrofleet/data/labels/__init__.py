"""Reading people's labels: manifests, Raven and Audacity tables, and rounds of review."""
