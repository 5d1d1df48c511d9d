"""The HTTP contract that the server and the client share: bodies, errors and limits."""
