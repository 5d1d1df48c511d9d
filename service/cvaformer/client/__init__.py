"""A client for the HTTP service: DataFrame in, DataFrame out. It does not import torch."""

from cvaformer.client.client import Client
from cvaformer.client.connection import ServerError

__all__ = ["Client", "ServerError"]
