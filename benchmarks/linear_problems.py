"""SDEClassifier against the exact Bayes rule, on linear equations outside the paper's setting.

Paths are drawn from the exact transition law, and a Kalman filter gives the true posterior of what
was observed. The target is an excess risk of at most 0.02 with 256 paths per class.
"""

import sys
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import expm
from scipy.special import softmax

from sdeclass import SDEClassifier


@dataclass(frozen=True)
class Linear:
    """`dZ = A_k Z dt + S_k dB` from `Z ~ N(0, I)`; the first `d` coordinates are measured."""

    drifts: list
    sigmas: list
    d: int
    dt: float = 0.01
    n_steps: int = 100
    error: float = 0.0
    missing: float = 0.0
    outliers: float = 0.0

    def transitions(self):
        """Each class's step matrix and step covariance, by Van Loan's method."""
        for a, s in zip(self.drifts, self.sigmas, strict=True):
            m = len(a)
            block = expm(np.block([[-a, s @ s.T], [np.zeros((m, m)), a.T]]) * self.dt)
            yield block[m:, m:].T, block[m:, m:].T @ block[:m, m:]

    def simulate(self, per_class, rng):
        """Observations with NaN where missing, the same with outliers, and the labels."""
        values = []
        for step, covariance in self.transitions():
            states = [rng.standard_normal((per_class, len(step)))]
            shocks = rng.multivariate_normal(0 * step[0], covariance, (self.n_steps, per_class))
            for shock in shocks:
                states.append(states[-1] @ step.T + shock)
            values.append(np.stack(states, axis=1)[..., : self.d])
        seen = np.concatenate(values)
        seen += self.error * rng.standard_normal(seen.shape)
        size = np.diff(seen, axis=1).std()
        seen[rng.random(seen.shape[:2]) < self.missing] = np.nan
        # From 5 to 100 steps away, so that some are hard to see and some are absurd.
        reach = size * np.exp(rng.uniform(np.log(5), np.log(100), (*seen.shape[:2], 1)))
        reach[rng.random(seen.shape[:2]) >= self.outliers] = 0
        labels = np.repeat(np.arange(len(values)), per_class)
        return seen, seen + reach * rng.standard_normal(seen.shape), labels

    def posterior(self, seen):
        scores = [self._log_likelihood(seen, *transition) for transition in self.transitions()]
        return softmax(np.column_stack(scores), axis=1)

    def _log_likelihood(self, seen, step, covariance):
        n, d = len(seen), self.d
        mean, spread = np.zeros((n, len(step))), np.tile(np.eye(len(step)), (n, 1, 1))
        total = np.zeros(n)
        for point in seen.swapaxes(0, 1):
            there = ~np.isnan(point[:, 0])
            surprise = np.nan_to_num(point - mean[:, :d])
            precision = np.linalg.inv(spread[:, :d, :d] + self.error**2 * np.eye(d))
            size = np.einsum("ni,nij,nj->n", surprise, precision, surprise)
            total += there * (np.linalg.slogdet(precision).logabsdet - size) / 2
            gain = there[:, None, None] * spread[:, :, :d] @ precision
            mean = (mean + (gain @ surprise[..., None])[..., 0]) @ step.T
            spread = step @ (spread - gain @ spread[:, :d]) @ step.T + covariance
        return total

    def excess_risk(self, seed, per_class=256, n_test=1000):
        """The excess risk, the Bayes error and the fitted classifier."""
        _, train, labels = self.simulate(per_class, np.random.default_rng([seed, 0]))
        clean, test, _ = self.simulate(n_test, np.random.default_rng([seed, 1]))
        classifier = SDEClassifier(dt=self.dt, random_state=seed).fit(train, labels)
        truth = self.posterior(clean)
        chosen = truth[np.arange(len(truth)), classifier.predict(test)]
        return np.mean(truth.max(axis=1) - chosen), 1 - truth.max(axis=1).mean(), classifier


def oscillator(friction, stiffness, d=2):
    return np.kron([[0, 1], [-stiffness, -friction]], np.eye(d))


EYE, TURN = np.eye(2), np.array([[0.0, -1], [1, 0]])
ROTATION = Linear([-EYE, TURN - EYE, -TURN - EYE], [EYE] * 3, d=2)
PULL = Linear([-rate * np.eye(1) for rate in (0.5, 3)], [np.eye(1)] * 2, d=1, dt=0.02)
SIGMA = Linear([-EYE] * 3, [EYE, 1.08 * EYE, 1.16 * EYE], d=2)
KICKS = np.kron([[0], [1.5]], EYE)
INERTIA = Linear([oscillator(*c) for c in [(1, 1), (2, 1), (1, 2)]], [KICKS] * 3, d=2, dt=0.05)

PROBLEMS = {
    "measurement noise (rotation)": replace(ROTATION, error=0.1),
    "measurement noise (pull)": replace(PULL, error=0.02**0.5),
    "inertia": INERTIA,
    "only σ differs": SIGMA,
    "30% missing": replace(ROTATION, missing=0.3),
    "ten times coarser": replace(ROTATION, dt=0.1, n_steps=10),
    "clean (rotation)": ROTATION,
    "1% outliers (rotation)": replace(ROTATION, outliers=0.01),
    "only σ differs, 1% outliers": replace(SIGMA, outliers=0.01),
    "measurement noise, 1% outliers": replace(ROTATION, error=0.1, outliers=0.01),
    "inertia, 1% outliers": replace(INERTIA, outliers=0.01),
    "only σ differs, measurement noise": replace(SIGMA, error=0.1),
    "measurement noise, 30% missing": replace(ROTATION, error=0.1, missing=0.3),
    "inertia, measurement noise": replace(INERTIA, error=0.02),
    "inertia, 30% missing": replace(INERTIA, missing=0.3),
}

if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
    print("| Problem | Bayes error | Excess risk | Worst seed | Chosen |\n|---|---|---|---|---|")
    for name, problem in PROBLEMS.items():
        excess, bayes, classifiers = zip(*map(problem.excess_risk, seeds), strict=True)
        chosen = ", ".join(key for key, value in classifiers[0].choices_.items() if value is True)
        figures = f"{np.mean(bayes):.3f} | {np.mean(excess):.4f} | {max(excess):.4f}"
        print(f"| {name} | {figures} | {chosen or 'plain'} |", flush=True)
