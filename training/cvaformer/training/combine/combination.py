"""From fitted members and held-out windows to an ensemble, and its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.backtest import backtest
from cvaformer.evaluation.origins import thin
from cvaformer.model.checkpoints.manifest import MemberRecord, Scores
from cvaformer.model.dependence import Dependence
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.pipeline import Pipeline
from cvaformer.training.combine.calibrate import calibrate, needed_stretches, stretches_after_gaps
from cvaformer.training.combine.dependence import measure_dependence
from cvaformer.training.combine.remembering import Remembering
from cvaformer.training.combine.weights import Errors, choose_weights, least_loss
from cvaformer.training.config.split import rows_needed
from cvaformer.training.fit.fitter import RunContext
from cvaformer.training.samples.examples import ExampleSource

FEWEST_WINDOWS = 20
DEAREST_TOKENS = 4  # times `held_out_tokens`: the most that one range may cost any member
ENOUGH_HORIZONS = 30  # in the training rows. With fewer, a member that learns starts with less


@dataclass(frozen=True)
class Combination:
    ensemble: Ensemble
    scores: Scores | None = None
    gains: Mapping[str, float] = field(default_factory=dict)  # the share of the error each spares
    dependence: Dependence | None = None


@dataclass(frozen=True)
class Combiner:
    layout: Layout  # as the fitted members see it
    members: Mapping[str, Remembering]
    prior: Mapping[str, float]  # the members that may have weight, and their shares at first
    least_gains: Mapping[str, float]  # of the members that are dear enough to have to earn a place
    tokens: int  # windows times variables, of each held-out range

    @classmethod
    def of(cls, context: RunContext, horizons: float) -> Self:
        """The training rows held that many independent `horizons`."""
        fitters, recipe = context.fitters, context.recipe
        support = min(1, horizons / ENOUGH_HORIZONS) ** 2
        prior = {
            name: share * (support if fitters[name].learns else 1)
            for name, share in recipe.members.items()
            if name in fitters and (share or name not in recipe.on_request)
        }
        if not any(prior.values()):
            raise InputError(
                " ".join(context.notes)
                or f"This preset needs {rows_needed(context.layout.horizon, 1):,} rows of a series "
                "to train and validate. Add rows, shorten --horizon, or use the default preset."
            )
        members = {name: Remembering(fitter.member()) for name, fitter in fitters.items()}
        least = {name: f.least_gain for name, f in fitters.items() if f.least_gain is not None}
        return cls(context.layout, members, prior, least, recipe.held_out_tokens)

    def records(self, combination: Combination) -> dict[str, MemberRecord]:
        """Each member's place in the ensemble. Its fitter adds the rest."""
        ensemble = combination.ensemble
        return {
            name: MemberRecord(
                kind=name,
                folder=name,
                weight=weight,
                weights=own.tolist()
                if (own := np.array(ensemble.weights.get(name))).size > 1
                else None,
                gain=combination.gains.get(name),
                milliseconds=round(1000 * self.members[name].seconds, 3) or None,
            )
            for name, weight in ensemble.mean_weights.items()
        }

    def unjudged(self) -> Combination:
        """With no rows to hold out, the prior shares stand, and so do the members' intervals."""
        total = sum(self.prior.values())
        return Combination(self._ensemble({name: s / total for name, s in self.prior.items()}))

    def combine(
        self, validation: ExampleSource, test: ExampleSource, *, final: bool
    ) -> Combination:
        """Weigh and calibrate on `validation`, and score that on `test`.

        If this is `final`, the test windows then join the others for a second choice.
        """
        ensemble, gains = self.weigh([validation])
        by_gap = stretches_after_gaps(self._cheap(ensemble), validation.thinned(self.tokens // 8))
        ensemble = self.calibrated(ensemble, [validation], by_gap)
        held_out = np.union1d(validation.origins, test.origins if final else validation.origins)
        dependence = measure_dependence(
            self._cheap(ensemble), replace(validation, origins=held_out), self.tokens
        )
        if not len(test.origins):
            return Combination(ensemble, None, gains, dependence)
        # An explicit split is a benchmark, so every one of its windows is scored.
        scored = self._sample(test, ensemble, thinned=final)
        scores = backtest(Pipeline(ensemble), scored).scores()
        if final:
            ensemble, gains = self.weigh([validation, test])
            ensemble = self.calibrated(ensemble, [validation, test], by_gap)
        return Combination(ensemble, scores, gains, dependence)

    def weigh(self, sources: Sequence[ExampleSource]) -> tuple[Ensemble, dict[str, float]]:
        everyone = self._ensemble(dict.fromkeys(self.prior, 1.0))
        if len(self.prior) == 1:
            return everyone, {}
        rivals = {name: self.members[name] for name in self.prior}
        errors = Errors.of(rivals, [self._sample(source, everyone) for source in sources])
        weights = choose_weights(errors, self.prior)
        loss, gains = least_loss(errors, self.prior), {}
        for name in {*weights, *self.least_gains}:
            if any((others := {n: s for n, s in self.prior.items() if n != name}).values()):
                without = least_loss(errors, others) if loss else 0
                gains[name] = max(1 - loss / without, 0.0) if without else 0.0
        for name, least in self.least_gains.items():
            if gains.get(name, 1) < least:
                ensemble, others_gains = self.without(name).weigh(sources)
                return ensemble, others_gains | {name: gains[name]}
        return self._ensemble(weights), gains

    def calibrated(
        self, ensemble: Ensemble, sources: Sequence[ExampleSource], by_gap: tuple[float, ...]
    ) -> Ensemble:
        samples = [self._sample(source, ensemble) for source in sources]
        stretches = [needed_stretches(ensemble, sample) for sample in samples]
        horizons = sum(sample.horizons for sample in samples)
        return replace(ensemble, calibration=calibrate(self.layout, stretches, horizons, by_gap))

    def without(self, name: str) -> "Combiner":
        return replace(
            self,
            members={
                n: m for n, m in self.members.items() if n != name or n not in self.least_gains
            },
            prior={n: share for n, share in self.prior.items() if n != name},
            least_gains={n: gain for n, gain in self.least_gains.items() if n != name},
        )

    def _ensemble(self, weights: Mapping[str, float | Floats]) -> Ensemble:
        rows = max(member.rows for member in self.members.values())
        return Ensemble(self.layout.reading(rows), self.members, weights)

    def _sample(
        self, source: ExampleSource, ensemble: Ensemble, *, thinned: bool = True
    ) -> ExampleSource:
        """As many windows as the ensemble can afford, with all the rows that it reads."""
        source = replace(source, cutter=WindowCutter(source.cutter.table, ensemble.layout))
        if not thinned:
            return source
        most = max(FEWEST_WINDOWS, DEAREST_TOKENS * self.tokens // ensemble.cost(set()))
        return replace(source, origins=thin(source.thinned(self.tokens).origins, most))

    def _cheap(self, ensemble: Ensemble) -> Ensemble:
        """Without the dear members and the calibration, for what takes many windows to measure."""
        cheap = {n: w for n, w in ensemble.weights.items() if n not in self.least_gains}
        weights = cheap if any(map(np.any, cheap.values())) else ensemble.weights
        return Ensemble(self.layout, self.members, weights)
