"""Live accuracy and drift, measured from the requests themselves."""
