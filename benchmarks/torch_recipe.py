"""Appendix B.1 in plain PyTorch: the yardstick for `SparseReluDrift`, sharing no code with it."""

import numpy as np
import torch
from torch import nn

HIDDEN_LAYERS = (16, 32, 32, 16)
SPARSITY = 0.75
LEARNING_RATE = 1e-3
BATCH_SIZE = 256
PATIENCE = 20
MAX_EPOCHS = 200


class Network:
    """One sparse ReLU network with its optimiser."""

    def __init__(self, n_dims):
        layers = []
        for n_in, n_out in zip((n_dims, *HIDDEN_LAYERS), (*HIDDEN_LAYERS, 1), strict=True):
            layers += [nn.Linear(n_in, n_out), nn.ReLU()]
        self.model = nn.Sequential(*layers[:-1])
        self.parameters = list(self.model.parameters())
        self.optimiser = torch.optim.Adam(self.parameters, lr=LEARNING_RATE)
        self.n_updates = 0

    def loss(self, x, y):
        return nn.functional.mse_loss(self.model(x)[:, 0], y)

    def update(self, x, y):
        """Make one Adam update, keep the largest parameters and clip them."""
        self.optimiser.zero_grad()
        self.loss(x, y).backward()
        self.optimiser.step()
        with torch.no_grad():
            sizes = torch.cat([p.abs().flatten() for p in self.parameters])
            cut = sizes.kthvalue(len(sizes) - int(SPARSITY * len(sizes))).values
            for p in self.parameters:
                p.mul_(p.abs() > cut).clamp_(-1, 1)
        self.n_updates += 1

    def epoch(self, x, y):
        for batch in torch.randperm(len(x)).split(BATCH_SIZE):
            self.update(x[batch], y[batch])


def fit_network(x, y):
    """Train on states (n_paths, n_steps, d) and responses (n_paths, n_steps).

    Returns the refitted model and the number of updates made in all.
    """
    training, validation = (
        (x[half].flatten(0, 1), y[half].flatten()) for half in torch.randperm(len(x)).chunk(2)
    )
    search, least, best = Network(x.shape[-1]), np.inf, 0
    for epoch in range(1, MAX_EPOCHS + 1):
        search.epoch(*training)
        with torch.no_grad():
            error = search.loss(*validation).item()
        if error < least:
            least, best = error, epoch
        if epoch - best >= PATIENCE:
            break
    final = Network(x.shape[-1])
    for _ in range(2 * epoch):
        final.epoch(x.flatten(0, 1), y.flatten())
    return final.model, search.n_updates + final.n_updates


def fit_recipe(X, y, dt, *, seed=0, coordinates=None):
    """Run the whole recipe on paths `X` (n_paths, n_times, d) with labels `y`.

    Returns `{(label, coordinate): model}` and the number of updates made. `coordinates` limits
    the run to some coordinates of the drift; the networks are independent of each other.
    """
    torch.manual_seed(seed)
    X, y = np.asarray(X), np.asarray(y)
    models, n_updates = {}, 0
    for label in np.unique(y).tolist():
        states = torch.tensor(X[y == label, :-1], dtype=torch.float32)
        responses = torch.tensor(np.diff(X[y == label], axis=1) / dt, dtype=torch.float32)
        for i in range(X.shape[-1]) if coordinates is None else coordinates:
            models[label, i], n = fit_network(states, responses[..., i])
            n_updates += n
    return models, n_updates
