"""The SetBoost paper's two rival set classifiers, on the same sets: a bag of words, and the
vocabulary-guided pyramid match kernel.

python set_kernels.py bag|pyramid ANNOTATIONS RESULTS FIT_IDS.txt SCORE_IDS.txt

Both kernels are weighted intersections of counts. Since min(a, b) is the number of t with t <= a
and t <= b, they are dot products of sparse vectors, and a linear SVM fits them exactly. Scores are
combined as `cinbis-object` does it: one linear SVM, on a fifth of the images.
"""

import sys
import time
from pathlib import Path

import numpy as np
import voc
from scipy import sparse
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn_setboost import ITEMS, context_sets

WORDS, LEVELS, BRANCHES = 1000, 8, 11  # the paper's
VOCABULARY_ITEMS, SMALLEST_NODE = 20_000, 100
COSTS = 0.01, 0.1, 1.0


class Vocabulary:
    """A tree of k-means. A match counts for more the tighter its node is."""

    def __init__(self, items, branches, levels):
        self.nodes, self.size, self.branches = {}, 0, branches
        self.scale = np.linalg.norm(items - items.mean(0), axis=1).mean()
        self._grow((), items, levels, 0.0)

    def _grow(self, path, items, levels, parent_similarity):
        clusterer = KMeans if self.branches < 100 else MiniBatchKMeans
        means = clusterer(self.branches, n_init=1, random_state=0).fit(items)
        distance = np.linalg.norm(items - means.cluster_centers_[means.labels_], axis=1)
        counts = np.bincount(means.labels_, minlength=self.branches)
        radius = np.bincount(means.labels_, distance, self.branches) / counts.clip(1)
        similarity = np.exp(-radius / self.scale) if levels > 1 or path else np.ones(len(radius))
        self.nodes[path] = means, self.size, (similarity - parent_similarity).clip(0)
        self.size += self.branches
        for child in np.flatnonzero(counts >= SMALLEST_NODE) if levels > 1 else ():
            own = items[means.labels_ == child]
            if len(np.unique(own, axis=0)) > self.branches:
                self._grow((*path, child), own, levels - 1, similarity[child])

    def _visits(self, path, items, rows):
        means, first, weight = self.nodes[path]
        child = means.predict(items[rows])
        yield rows, first + child, weight[child]
        for deeper in np.unique(child):
            if (*path, deeper) in self.nodes:
                yield from self._visits((*path, deeper), items, rows[child == deeper])

    def encode(self, items, owner, sets):
        visits = self._visits((), items, np.arange(len(items)))
        rows, node, weight = map(np.concatenate, zip(*visits, strict=True))
        cell = owner[rows].astype(np.int64) * self.size + node
        order = np.argsort(cell)
        repeat = np.arange(len(cell)) - np.searchsorted(cell[order], cell[order])
        where = owner[rows][order].astype(np.int32), (node[order] * ITEMS + repeat).astype(np.int32)
        return sparse.csr_array((np.sqrt(weight[order] / ITEMS), where), (sets, self.size * ITEMS))


def margins(kind, train, test, label, y, unseen):
    """This class's margins on the fit images and on the others. `y` is 1, -1, or 0 to ignore."""
    (items, _, owner), (new_items, _, new_owner) = (context_sets(d, label) for d in (train, test))
    # Ratios have long tails, which would take all of k-means' attention.
    scaler = StandardScaler().fit(np.arcsinh(items))
    items, new_items = (scaler.transform(np.arcsinh(x)) for x in (items, new_items))
    drawn = np.random.default_rng(0).permutation(len(items))[:VOCABULARY_ITEMS]
    shape = (WORDS, 1) if kind == "bag" else (BRANCHES, LEVELS)
    vocabulary = Vocabulary(items[drawn], *shape)
    x, learn = vocabulary.encode(items, owner, len(y)), (y != 0) & ~unseen
    svms = [LinearSVC(C=c, class_weight="balanced").fit(x[learn], y[learn]) for c in COSTS]

    def separation(svm):
        rank = np.argsort(np.argsort(svm.decision_function(x[unseen])))
        return rank[y[unseen] > 0].sum()

    svm = max(svms, key=separation)
    new_x = vocabulary.encode(new_items, new_owner, (test.label == label).sum())
    return svm.decision_function(x), svm.decision_function(new_x)


def main(kind, annotations, results, fit_ids, score_ids):
    began = time.perf_counter()
    raw = [voc.read_results(results, ids.read_text().split()) for ids in (fit_ids, score_ids)]
    span = raw[0].score.min(), raw[0].score.max()
    train, test = (d._replace(score=np.interp(d.score, span, (0.01, 1))) for d in raw)
    outcome = voc.outcomes(train.score, voc.match(train, voc.read_truth(annotations, train.ids)))
    y = np.array([-1, 1, 0])[outcome]
    unseen = (train.image % 5 == 0) & (y != 0)
    margin, new_margin = np.zeros(len(y)), np.zeros(len(test.score))
    for label in range(len(train.classes)):
        mine = train.label == label
        both = margins(kind, train, test, label, y[mine], unseen[mine])
        margin[mine], new_margin[test.label == label] = both
    svm = make_pipeline(StandardScaler(), LinearSVC(class_weight="balanced"))
    svm.fit(np.column_stack([train.score, margin])[unseen], y[unseen])
    rescored = svm.decision_function(np.column_stack([test.score, new_margin]))
    seconds = time.perf_counter() - began
    truth = voc.read_truth(annotations, test.ids)
    before, after = voc.mean_ap(raw[1], truth), voc.mean_ap(raw[1], truth, rescored)
    print(f"gain {after[0] - before[0]:+.2f} area_gain {after[1] - before[1]:+.2f} s {seconds:.1f}")


if __name__ == "__main__":
    main(sys.argv[1], *map(Path, sys.argv[2:]))
