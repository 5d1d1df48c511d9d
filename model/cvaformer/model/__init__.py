"""Networks, checkpoints, engines and the Forecaster. Only networks and their engine need torch."""

from cvaformer.model.forecaster import Forecaster

__all__ = ["Forecaster"]
