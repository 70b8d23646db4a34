import numpy as np
import pytest
from scipy.spatial.distance import cdist

from jaxctx.regions.clustering import nearest


@pytest.mark.parametrize("count", [5, 1024, 1025, 2048, 2500])
def test_each_point_goes_to_the_first_of_its_nearest_centres(count):
    random = np.random.default_rng(count)
    points, centres = (np.float32(random.integers(0, 4, (n, 3))) for n in (count, 20))
    assert nearest(points, centres).tolist() == cdist(points, centres).argmin(1).tolist()
