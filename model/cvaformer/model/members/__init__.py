"""The kinds of forecaster that an ensemble can hold. A new kind is one line here."""

from cvaformer.model.members.baselines import LastValue, SeasonalNaive
from cvaformer.model.members.format1 import Format1Member
from cvaformer.model.members.linear import Linear
from cvaformer.model.members.member import Member
from cvaformer.model.members.neural import CVAformerMember, SELLMMember, StepsMember
from cvaformer.model.members.pretrained import Pretrained
from cvaformer.model.members.smoothing import Smoothing
from cvaformer.model.members.trees import Trees

MEMBERS: dict[str, type[Member]] = {
    "last_value": LastValue,
    "seasonal_naive": SeasonalNaive,
    "linear": Linear,
    "smoothing": Smoothing,
    "trees": Trees,
    "pretrained": Pretrained,
    "steps": StepsMember,
    "cvaformer": CVAformerMember,
    "sellm": SELLMMember,
    "format1": Format1Member,
}
# Every model holds these for its backtests, if only at weight 0. By their names in scores:
BASELINES = {"last_value": "last_value", "seasonal_naive": "seasonal_naive", "ridge": "linear"}
