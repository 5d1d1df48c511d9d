"""Which columns hold the time, the ids and the variables, and what they say."""
