"""`auto` against a plain softmax network, on synthetic tables with 16 whole numbers and 26 classes.

python benchmarks/many_classes.py [SEED ...]

A uniform logger writes 15,000 rows, so only one in 26 has a reward. Both learners train on the same 70% of them.
"""

import string
import sys
import time
from pathlib import Path

import matplotlib
import numpy as np
import torch
from PIL import ImageFont
from torch import nn

import banditcert as bc
from banditcert.certification.splits import split

CLASSES, FEATURES, LOGGED, TESTED = 26, 16, 15_000, 5_000
FONTS = ["DejaVuSans*", "DejaVuSerif*", "STIXGeneral*", "cm[rb]*", "cmss*", "cmtt*"]


def letters(labels, rng):
    """The box, moments and edge counts of capitals in matplotlib's fonts, each stretched, slanted and bent."""
    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    paths = sorted(path for name in FONTS for path in folder.glob(name) if "Display" not in path.name)
    masks = [[ImageFont.truetype(path, 28).getmask(each) for path in paths] for each in string.ascii_uppercase]
    inks = [[np.argwhere(np.reshape(list(mask), mask.size[::-1]) > 100) for mask in fonts] for fonts in masks]
    rows = []
    for label in labels:
        ink = inks[label][rng.integers(len(paths))]
        ink = ink - ink.mean(0)
        stretch = np.diag(rng.uniform(0.55, 1, 2)) + rng.normal(0, 0.07, (2, 2))
        ink = ink @ stretch + ink**2 @ rng.normal(0, 0.005, (2, 2))
        ink = np.round(ink - ink.min(0)).astype(int)
        image = np.zeros(ink.max(0) + 1, int)
        image[tuple(ink.T)] = 1

        def centred(picture):
            return ((np.argwhere(picture) + 0.5) / picture.shape - 0.5).T

        y, x = centred(image)
        moments = [each.mean() for each in (x, y, x * x, y * y, x * y, x * x * y, x * y * y)]
        left, top = (np.diff(image, axis=axis, prepend=0) > 0 for axis in (1, 0))
        edges = [left.sum(1).mean(), centred(left)[0].mean(), top.sum(0).mean(), centred(top)[1].mean()]
        rows.append([*(image.shape * rng.uniform(0.5, 1, 2)), *image.shape, image.sum(), *moments, *edges])
    return np.array(rows)


def clusters(labels, rng):
    """Three tilted clouds for each class."""
    centres = rng.normal(size=(CLASSES, 1, FEATURES)) + 0.8 * rng.normal(size=(CLASSES, 3, FEATURES))
    tilts, clouds = rng.normal(0, 0.27, (CLASSES, 3, FEATURES, FEATURES)), rng.integers(3, size=len(labels))
    noise = rng.normal(size=(len(labels), FEATURES))
    return centres[labels, clouds] + np.einsum("nij,nj->ni", tilts[labels, clouds], noise)


def curved(labels, rng):
    """Clouds in six dimensions, bent into twelve columns. The other four are noise."""
    hidden = rng.normal(size=(CLASSES, 6))[labels] + rng.normal(0, 0.42, (len(labels), 6))
    bent = np.tanh(hidden @ rng.normal(0, 0.6, (6, 32))) @ rng.normal(size=(32, 12))
    return np.hstack([bent, rng.normal(size=(len(labels), 4))])


def plain_network(features, actions, rewards):
    """Two layers of 128, and the cross-entropy between each reward and the softmax's chance of the logged action."""
    network = nn.Sequential(
        nn.Linear(FEATURES, 128), nn.GELU(), nn.Linear(128, 128), nn.GELU(), nn.Linear(128, CLASSES)
    )
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=2500)
    for rows in torch.randint(len(actions), (2500, 256)):
        chances = network(features[rows] + 0.15 * torch.randn(256, FEATURES)).softmax(1)
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy(chances[torch.arange(256), actions[rows]], rewards[rows]).backward()
        optimiser.step()
        schedule.step()
    return network


def compare(world, seed):
    rng = np.random.default_rng(seed)
    labels, actions = rng.integers(CLASSES, size=LOGGED + TESTED), rng.integers(CLASSES, size=LOGGED)
    table = world(labels, rng)
    table = np.round(7.5 + 2.5 * (table - table.mean(0)) / table.std(0)).clip(0, 15)
    rewards = actions == labels[:LOGGED]
    log = bc.Log(table[:LOGGED], actions, rewards, np.full((LOGGED, CLASSES), 1 / CLASSES))

    start = time.process_time()
    result = bc.learn(log, seed=seed)
    seconds = time.process_time() - start
    ours = result.policy.probabilities(table[LOGGED:])[np.arange(TESTED), labels[LOGGED:]].mean()
    (winner,) = (trial["learner"] for trial in result.certificate.trials if trial["chosen"])

    torch.manual_seed(seed)
    training, _ = split(log.records, 0.3, np.random.default_rng(seed))
    scaled = torch.tensor((table - table[training].mean(0)) / table[training].std(0)).float()
    network = plain_network(scaled[training], torch.tensor(actions[training]), torch.tensor(rewards[training]).float())
    plain = np.mean(network(scaled[LOGGED:]).argmax(1).numpy() == labels[LOGGED:])
    print(f"{world.__name__}, seed {seed}: plain {plain:.3f}, auto {ours:.3f} ({winner}, {seconds:.0f} s)", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for seed in map(int, sys.argv[1:] or "012"):
        for world in (letters, clusters, curved):
            compare(world, seed)
