"""One USV's KServe endpoint."""
