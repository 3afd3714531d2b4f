"""Draw the picture of the README from simulated paths.

python examples/overview.py docs/images/overview.png
"""

import sys

from matplotlib import pyplot

from sdeclass import SDEClassifier, plot
from sdeclass.report.demo import NAMES, TRAPS

train = TRAPS.simulate(200, random_state=0).replace(**NAMES)
new = TRAPS.simulate(1, random_state=4).replace(**NAMES)
model = SDEClassifier(random_state=0).fit(train)

figure = pyplot.figure(figsize=(11, 6.6), layout="constrained")
figure.get_layout_engine().set(w_pad=0.12, h_pad=0.07)
learning, explaining = figure.subfigures(2, height_ratios=[1, 1.05], hspace=0.04)
heading = {"x": 0.01, "ha": "left", "fontsize": 13, "fontweight": "bold"}

learning.suptitle("Learn how each class moves", **heading)
for ax, label in zip(learning.subplots(1, 3), model.classes_, strict=True):
    plot.drift(model, train, classes=[label], ax=ax).set_title(label, loc="left", fontsize=11)

explaining.suptitle("Label a new path, and see why", **heading)
left, right = explaining.subplots(1, 2, width_ratios=[1, 1.35])
plot.evidence(model, new, 0, ax=left)
plot.posterior(model, new, 0, ax=right)

figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "overview.png", dpi=130)
