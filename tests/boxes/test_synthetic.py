import numpy as np
import pytest

import jaxctx
from jaxctx.boxes.synthetic import FAMILY, synthetic_scenes


@pytest.mark.parametrize(("images", "classes", "boxes"), [(1, 1, 1), (9, 6, 3), (4, 1203, 500)])
def test_sizes_are_as_asked_and_boxes_lie_in_their_image(images, classes, boxes):
    found, truth = synthetic_scenes(images, classes, boxes)
    assert np.bincount(found.image).tolist() == [boxes] * images
    assert len(found.classes) == classes
    for rows in found, truth:
        low, high = np.split(rows.boxes, 2, 1)
        assert ((low >= 0) & (low < high) & (high <= rows.image_sizes[rows.image])).all()


def test_the_seed_alone_decides():
    first, again, other = (synthetic_scenes(5, seed=seed)[0] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.boxes, again.boxes)
    assert not np.array_equal(first.boxes, other.boxes)


def test_a_plain_rule_of_context_beats_the_detector():
    found, truth = synthetic_scenes()
    support = np.zeros((len(found.image_ids), len(found.classes) // FAMILY))
    np.add.at(support, (found.image, found.label // FAMILY), found.score)
    at_home = support.argmax(1)[found.image] == found.label // FAMILY
    assert jaxctx.evaluate(found.take(at_home), truth, against=found).gain > 5
