"""Choose the model's structure: the plain diffusion if its residuals pass, and more if they fail."""

from typing import NamedTuple

import numpy as np

from sdeclass.classifiers.motion.ages import Stretches, sum_by
from sdeclass.classifiers.motion.calibration import fit_calibration
from sdeclass.classifiers.motion.correction import fit_correction
from sdeclass.classifiers.motion.history import fit_history
from sdeclass.classifiers.motion.jumps import step_scale
from sdeclass.classifiers.motion.measurement import denoise, fit_blur
from sdeclass.classifiers.motion.model import MotionModel
from sdeclass.classifiers.motion.past import Past
from sdeclass.classifiers.motion.plain import (
    PlainModel,
    as_single_steps,
    fit_plain,
    noise_differs,
    with_noise_per_class,
)
from sdeclass.classifiers.motion.recording import Motion, Recording, fit_recording
from sdeclass.classifiers.motion.rich import RichModel
from sdeclass.classifiers.motion.rich_fit import fit_rich
from sdeclass.classifiers.motion.symptoms import Symptoms, find_symptoms, plainly_remembers
from sdeclass.classifiers.motion.training import Training, draw_training, position_misleads
from sdeclass.classifiers.motion.views import fit_viewer
from sdeclass.paths import Paths, Steps
from sdeclass.threads import one_blas_thread

_SCREENED_STEPS = 10_000
_TESTED_STEPS = 40_000
_TRIAL_STEPS = 100_000
# Euler's scheme is exact enough over this share of the drift's time scale, and usable over that.
_EXACT, _USABLE = 0.04, 0.3


class Choices(NamedTuple):
    """What the user has fixed. None leaves a choice to the data."""

    absolute: bool | None
    isotropic: bool
    per_class_diffusion: bool | None
    memory: bool | None
    measurement_noise: bool | None
    heavy_tails: bool | None
    correction: bool | None
    calibrate: bool | None


@one_blas_thread
def fit_motion(
    paths: Paths, codes: np.ndarray, choices: Choices, rng: np.random.Generator
) -> MotionModel:
    """Fit timed paths with class numbers `codes`."""
    absolute = choices.absolute
    if absolute is None:
        absolute = not (choices.isotropic or position_misleads(paths, codes))
    training = draw_training(paths, codes, rng)
    recording, motion = fit_recording(
        training.paths,
        training.codes,
        absolute=absolute,
        isotropic=choices.isotropic,
        robust=choices.heavy_tails is not False,
        rng=rng,
    )
    search = _Search(training, recording, motion, choices, rng)
    symptoms = search.find_symptoms(paths, codes)
    plain = not (any(symptoms) or choices.memory or choices.heavy_tails or choices.isotropic)
    if plain and not (choices.correction or choices.calibrate):
        return search.plain_model(paths, codes)
    return search.calibrated_model(symptoms)


class _Search:
    """The cleaned training sample, and the models that can be fitted to it."""

    def __init__(
        self,
        training: Training,
        recording: Recording,
        motion: Motion,
        choices: Choices,
        rng: np.random.Generator,
    ) -> None:
        self.training, self.recording, self.motion = training, recording, motion
        self.choices, self.rng, self.codes = choices, rng, training.codes
        first = motion.take(slice(_TESTED_STEPS))
        self.blur = 0.0
        if choices.measurement_noise is not False:
            required = bool(choices.measurement_noise)
            self.blur = fit_blur(first.steps, first.usable, self.codes, required)
        self.steps = denoise(motion.steps, self.blur, Past(motion.steps.number))

    def _usable(self, most: int | None = None) -> Steps:
        steps, usable = self.steps.take(slice(most)), self.motion.usable[:most]
        return steps if usable.all() else steps.take(usable)

    def find_symptoms(self, paths: Paths, codes: np.ndarray) -> Symptoms:
        """Fit the plain model on trial, and test its residuals."""
        first = slice(_SCREENED_STEPS)
        screened = self.steps.take(first), self.motion.usable[first], self.codes
        if self.choices.memory or (self.choices.memory is None and plainly_remembers(*screened)):
            return Symptoms(drift_memory=True, noise_memory=True, not_normal=True)
        self.whole = paths.n_steps <= _TRIAL_STEPS
        self.trial = self._fit_plain(self._usable(None if self.whole else _TESTED_STEPS))
        tested = self._usable(_TESTED_STEPS)
        classes = self.codes[tested.path]
        shocks = self.trial.own_shocks(tested, classes)
        self.per_class = self.choices.per_class_diffusion
        if self.per_class is None:
            self.per_class = noise_differs(shocks, classes)
        if self.per_class:
            shocks = with_noise_per_class(self.trial, tested, classes).own_shocks(tested, classes)
        return find_symptoms(np.ascontiguousarray(shocks.T), tested.number, classes)

    def _fit_plain(self, steps: Steps) -> PlainModel:
        return fit_plain(*as_single_steps(steps, self.codes))

    def _with_noises(self, model: PlainModel, steps: Steps) -> PlainModel:
        return (
            with_noise_per_class(model, steps, self.codes[steps.path]) if self.per_class else model
        )

    def plain_model(self, paths: Paths, codes: np.ndarray) -> MotionModel:
        """The plain model of all the paths, which holds at any frame rate that its drift allows."""
        recording, equation = self.recording, self.trial
        clock, jumps = recording.clock, recording.jumps
        as_recorded = recording.absolute and not (
            clock.imposed or self.blur or (jumps and jumps.stray_share)
        )
        if not self.whole:
            equation = fit_plain(paths, codes) if as_recorded else self._fit_plain(self._usable())
        equation = self._with_noises(equation, self._usable(4 * _TRIAL_STEPS))
        time_scale = equation.time_scale(self.steps.x[:5000])
        clock = clock._replace(
            period=clock.period if clock.imposed or clock.tick > _EXACT * time_scale else 0.0,
            coarsest=max(clock.coarsest, _USABLE * time_scale),
            longest=max(clock.longest, _USABLE * time_scale),
        )
        return MotionModel(recording._replace(clock=clock), self.blur, equation)

    def calibrated_model(self, symptoms: Symptoms) -> MotionModel:
        """The equation that the symptoms call for, with what held-out paths say is worth adding."""
        choices, steps, usable = self.choices, self.motion.steps, self.motion.usable
        present, path = np.unique(steps.path, return_inverse=True)
        codes, (fold, by_group) = self.codes[present], self.training.folds(present, self.rng)
        stretches = Stretches.of(path, steps.number, usable)
        scale = step_scale(steps.take(slice(_TESTED_STEPS)), choices.isotropic)

        memory = symptoms.drift_memory or symptoms.noise_memory
        memory = memory if choices.memory is None else choices.memory
        heavy = symptoms.not_normal if choices.heavy_tails is None else choices.heavy_tails
        equation: PlainModel | RichModel
        if memory or heavy or choices.isotropic:
            history = fit_history(self._usable(), scale, memory, choices.isotropic, self.rng)
            equation, held_out = fit_rich(
                self.steps,
                usable,
                codes[path],
                fold[path],
                history,
                heavy_tails=choices.heavy_tails,
                per_class=choices.per_class_diffusion,
            )
        else:
            equation, held_out = self._cross_fit_plain(fold[path])
        sources = [sum_by(stretches.of_step, held_out * usable[:, None])]

        correction = None
        if choices.correction is not False:
            viewer = fit_viewer(
                steps.take(slice(_TESTED_STEPS)), scale, choices.isotropic, self.rng
            )
            found, held_out, signal = fit_correction(
                steps, stretches, codes, fold, viewer, self.rng
            )
            if signal or choices.correction:
                correction = found
                sources.append(held_out)
        calibration = fit_calibration(
            np.stack(sources, axis=1),
            stretches,
            codes,
            keep_all=bool(choices.correction),
            suspicion=self.recording.clock.contrast,
        )
        if correction and not (choices.correction or calibration.weights[1].any()):
            correction, calibration = None, calibration.of_likelihood()
        if choices.calibrate is False:
            calibration = calibration.untempered() if correction else None
        return MotionModel(self.recording, self.blur, equation, correction, calibration, by_group)

    def _cross_fit_plain(self, fold: np.ndarray) -> tuple[PlainModel, np.ndarray]:
        """The plain model, and each step's log-densities under a fit that left out its fold."""

        def fit(rows: np.ndarray) -> PlainModel:
            steps = self.steps.take(rows & self.motion.usable)
            return self._with_noises(self._fit_plain(steps), steps)

        held_out = np.zeros((len(fold), self.codes.max() + 1))
        for f in range(fold.max() + 1):
            if (
                len(np.unique(self.codes[self.steps.path[(fold != f) & self.motion.usable]]))
                == held_out.shape[1]
            ):
                held_out[fold == f] = fit(fold != f).log_density(self.steps.take(fold == f), {})
        return fit(fold >= 0), held_out
