"""Segments, relations and descriptors against hand-worked shapes, SciPy and scikit-image."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage, spatial, special
from skimage import color, data, feature, measure
from sklearn.metrics import adjusted_rand_score

import jaxctx
from jaxctx.regions.descriptors import classic, mpeg7, plain, words
from jaxctx.regions.geometry import Geometry
from jaxctx.regions.picture import Picture
from jaxctx.regions.relations import Compass, Crisp, Fuzzy, Layout
from jaxctx.regions.segmenters import StableCuts, Superpixels, agreement
from jaxctx.regions.segments import Segments, given_regions
from jaxctx.regions.turns import Turn

PHOTO = Picture(data.astronaut()[::4, ::3].copy())
RANDOM = np.random.default_rng(0)
MAPS = arrays(
    np.int16, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 4)
)


def cells(shape, count):
    seeds = np.random.default_rng(0).random((count, 2)) * shape
    nearest = spatial.KDTree(seeds).query(np.indices(shape).reshape(2, -1).T)[1]
    return Segments.from_map(nearest.reshape(shape))


CELLS = cells(PHOTO.shape, 7)
INSIDE = [CELLS.index == k + 1 for k in range(len(CELLS))]


def whole(descriptor, grey):
    picture = Picture(np.dstack([grey.astype(np.uint8)] * 3))
    return descriptor.describe(picture, Segments.from_map(np.ones(grey.shape, int)), None)[0]


def stripes(period, angle, size=96):
    rows, columns = np.indices((size, size))
    return 128 + 100 * np.sin((columns * np.cos(angle) + rows * np.sin(angle)) * 2 * np.pi / period)


def relate(relation, numbered):
    geometry = Geometry.of(Segments.from_map(numbered))
    return relation.relate(geometry, np.zeros((len(geometry), 1)))


@given(MAPS)
def test_segments_agree_with_regionprops(numbered):
    segments, regions = Segments.from_map(numbered * 1000), measure.regionprops(numbered)
    assert segments.numbers.tolist() == [1000 * region.label for region in regions]
    for k, region in enumerate(regions):
        assert segments.area[k] == region.area
        assert segments.centre[k] == pytest.approx(region.centroid)
        assert tuple(segments.bounds[k]) == region.bbox


@given(MAPS)
def test_given_regions_are_the_large_8_connected_pieces(numbered):
    pieces = measure.label(numbered, connectivity=2)
    pieces[np.bincount(pieces.ravel())[pieces] < 3] = 0
    found = given_regions(numbered - 1, least_area=3).index
    np.testing.assert_array_equal(found > 0, pieces > 0)
    assert adjusted_rand_score(found.ravel(), pieces.ravel()) == 1


@given(MAPS)
def test_gaps_and_borders_agree_with_brute_force(numbered):
    segments = Segments.from_map(numbered)
    geometry, framed = Geometry.of(segments), np.pad(segments.index, 1)
    beyond = np.stack([np.roll(framed, step, axis) for step in (1, -1) for axis in (0, 1)])
    gaps, border = geometry.gaps() * np.hypot(*numbered.shape), geometry.shared_border()
    for i, j in itertools.permutations(range(len(segments)), 2):
        least = spatial.distance.cdist(*(np.argwhere(framed == k + 1) for k in (i, j))).min()
        assert gaps[i, j] == pytest.approx(least, rel=1e-5)
        around = beyond[:, framed == i + 1]
        assert border[i, j] == pytest.approx((around == j + 1).sum() / (around != i + 1).sum())


def test_gaps_in_a_large_image_are_within_2_percent_of_its_diagonal():
    segments = cells((240, 320), 30)
    gaps = Geometry.of(segments).gaps()
    for i in range(len(segments)):
        distance = ndimage.distance_transform_edt(segments.index != i + 1)
        exact = ndimage.minimum(distance, segments.index, np.arange(len(segments)) + 1) / 400
        np.testing.assert_allclose(gaps[i], exact, atol=0.02)


def test_a_tile_has_the_relations_of_the_whole():
    geometry = Geometry.of(cells((60, 80), 50))
    tiles = geometry.tiles(16)
    assert sorted(np.concatenate(tiles)) == list(range(len(geometry)))
    assert max(map(len, tiles)) <= 16
    for method in (Geometry.gaps, Geometry.shared_border):
        part = method(geometry.of_only(tiles[1]))
        np.testing.assert_array_equal(part, method(geometry)[np.ix_(tiles[1], tiles[1])])


def test_relations_by_hand():
    numbered = np.ones((30, 30), int)  # sky, over ground, with a hole in the sky
    numbered[20:], numbered[4:7, 24:27] = 2, 3
    fuzzy = relate(Fuzzy(strongest_direction=False), numbered)
    steep = 19.5**2 / (19.5**2 + 10.5**2)  # from (5, 25) to (24.5, 14.5)
    assert [fuzzy[k][2, 1] for k in ("above", "below", "beside")] == pytest.approx(
        [steep, 0, 1 - steep]
    )
    assert fuzzy["below"][1, 2] == pytest.approx(steep)
    assert fuzzy["near"][2, 1] == pytest.approx(special.expit(-20 * (14 / np.hypot(30, 30) - 0.25)))
    assert fuzzy["surrounded by"][2, 0] == pytest.approx(special.expit(10 * (1 - 0.6)))
    assert fuzzy["surrounded by"][1, 0] == pytest.approx(
        special.expit(10 * (30 / 80 - 0.6)), rel=1e-5
    )
    strongest = relate(Fuzzy(), numbered)
    assert (strongest["above"][2, 1], strongest["beside"][2, 1]) == (pytest.approx(steep), 0)
    crisp = relate(Crisp(), numbered)
    assert crisp["inside"][2, 0] and crisp["around"][0, 2] and crisp["above"][0, 1]
    assert (sum(crisp.values()) == 1).all()
    compass, slant = relate(Compass(), numbered), np.arctan2(10.5, 19.5) / (np.pi / 4)
    assert [compass[k][2, 1] for k in ("above", "above-right")] == pytest.approx([1 - slant, slant])
    scale = relate(Layout(), numbered)["larger than"]
    assert scale[0, 2] > 0 > scale[2, 0]


def test_hsv_histogram_agrees_with_scikit_image():
    codes = np.minimum(color.rgb2hsv(PHOTO.rgb) * (6, 3, 3), (5, 2, 2)).astype(int) @ (9, 3, 1)
    expected = [np.bincount(codes[inside], minlength=54) / inside.sum() for inside in INSIDE]
    found = classic.HsvHistogram().describe(PHOTO, CELLS, None) ** 2
    np.testing.assert_allclose(found, expected, atol=0.03)  # 8-bit HSV rounds across some edges


def test_edge_directions_agree_with_scipy():
    dy, dx = (ndimage.sobel(PHOTO.grey.astype(float), axis) for axis in (0, 1))
    direction, strength = np.round(np.arctan2(dy, dx) / np.pi * 8).astype(int) % 8, np.hypot(dy, dx)
    expected = [np.bincount(direction[k], strength[k], 8) / strength[k].sum() for k in INSIDE]
    found = classic.EdgeDirections().describe(PHOTO, CELLS, None)
    np.testing.assert_allclose(found, expected, atol=0.01)  # OpenCV's angles are approximate


def test_grey_cooccurrence_agrees_with_scikit_image():
    found = classic.GreyCooccurrence().describe(PHOTO, CELLS, None).reshape(-1, 6, 4)
    for own, inside in zip(found, INSIDE, strict=True):
        levels = np.where(inside, PHOTO.grey // 16 + 1, 0)
        counts = feature.graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 17, True)[1:, 1:]
        for row, name in {
            0: "contrast",
            1: "ASM",
            2: "entropy",
            4: "homogeneity",
            5: "correlation",
        }.items():
            np.testing.assert_allclose(own[row], feature.graycoprops(counts, name)[0], rtol=1e-6)
    halves = whole(classic.GreyCooccurrence(), np.array([[0, 32], [0, 32]]))
    assert halves[12:16] == pytest.approx([1 / 3, 1 / 3, 1, 1 / 3])


def test_scalable_colour_keeps_the_coarse_histogram():
    red, blue = np.zeros((2, 4, 4, 3), np.uint8)
    red[..., 0] = blue[..., 2] = 255
    one = Segments.from_map(np.ones((4, 4), int))
    first, second = (mpeg7.ScalableColour().describe(Picture(c), one, None)[0] for c in (red, blue))
    assert first[0] == second[0] == pytest.approx(1 / 16)
    assert (first @ first, first @ second) == pytest.approx((1 / 4, 0))


@pytest.mark.parametrize(("ring", "fan"), [(1, 0), (2, 3), (3, 1), (2, 5)])
def test_homogeneous_texture_peaks_in_the_channel_of_a_grating(ring, fan):
    found = whole(mpeg7.HomogeneousTexture(), stripes(2 / (0.75 / 2**ring), np.radians(30 * fan)))
    assert found[2::2].argmax() == 6 * ring + fan
    assert found[:2] == pytest.approx([128, 100 / np.sqrt(2)], rel=0.02)


def test_edge_histogram_places_an_edge():
    grey = np.zeros((16, 16))
    grey[:, 6:] = 200
    expected = np.zeros((4, 4, 5))
    expected[:, 1, 0] = 1 / 4
    np.testing.assert_allclose(whole(mpeg7.EdgeHistogram(), grey) ** 2, expected.ravel())
    turned = whole(mpeg7.EdgeHistogram(), grey.T).reshape(4, 4, 5) ** 2
    np.testing.assert_allclose(turned[1, :, 1], 1 / 4)


def test_region_shape_of_a_disc_and_a_bar():
    numbered = (np.hypot(*np.indices(PHOTO.shape) - 50) < 40).astype(int)
    numbered[100:110, 10:90], numbered[20:100, 150:160] = 2, 3
    disc, bar, turned = mpeg7.RegionShape().describe(PHOTO, Segments.from_map(numbered), None)
    assert disc[0] == pytest.approx(8 / np.pi**2, abs=0.01)  # the mean of 2 cos(pi r) on a disc
    assert disc[2:].max() < 0.02 < bar[5]
    np.testing.assert_allclose(bar, turned, atol=1e-4)


@pytest.mark.parametrize("eighths", range(4))
def test_sift_holds_the_direction_of_a_ramp(eighths):
    rows, columns = np.indices((40, 40)) - 20
    ramp = 128 + 4 * (columns * np.cos(eighths * np.pi / 4) + rows * np.sin(eighths * np.pi / 4))
    vector = words.SiftWords().local(Picture(np.dstack([ramp.astype(np.uint8)] * 3)))[6, 6]
    assert (vector.reshape(16, 8).argmax(1) == eighths).all()
    assert 0.85 < vector @ vector <= 1


@pytest.mark.parametrize("descriptor", [words.SiftWords(words=8), words.PatchWords(words=8)])
def test_words_tell_textures_apart(descriptor):
    quarters = np.hstack([stripes(8, 0), stripes(8, np.pi / 2)] * 2).astype(np.uint8)
    picture = Picture(np.dstack([quarters] * 3))
    segments = Segments.from_map(np.tile(np.repeat([1, 2, 3, 4], 96), (96, 1)))
    bags = descriptor.describe(picture, segments, descriptor.prepare([picture], RANDOM))
    assert bags[0] @ bags[2] > 0.9 > 0.4 > bags[0] @ bags[1]


def test_moments_and_shape_agree_with_scikit_image():
    moments, shape = (d.describe(PHOTO, CELLS, None) for d in (plain.Moments(), plain.Shape()))
    lab = color.rgb2lab(PHOTO.rgb) * (2.55, 1, 1) + (0, 128, 128)
    for k, region in enumerate(measure.regionprops(CELLS.index)):
        np.testing.assert_allclose(moments[k, :3], lab[INSIDE[k]].mean(0), atol=0.7)
        np.testing.assert_allclose(moments[k, 6:9], lab[INSIDE[k]].std(0), atol=0.7)
        assert np.exp(shape[k, 2]) == pytest.approx(
            region.axis_major_length / region.axis_minor_length, rel=0.01
        )


@pytest.mark.parametrize("turn", [Turn(True), Turn(False, True), Turn(True, False, True)])
def test_overhead_descriptors_ignore_turns_and_flips(turn):
    turned = Picture(turn.apply(PHOTO.rgb).copy()), CELLS.mapped(turn.apply)
    for descriptor in jaxctx.load_spec("regions-overhead").descriptors:
        expected = descriptor.describe(PHOTO, CELLS, None)
        np.testing.assert_allclose(descriptor.describe(*turned, None), expected, atol=2e-3)


@pytest.mark.parametrize("spec", ["regions", "ri-ebm", "ri-ebm-mpeg7"])
@pytest.mark.parametrize("numbered", [[[0]], [[1]], [[0, 0, 7]], [[1, 2], [0, 2]]])
def test_no_region_and_regions_of_one_pixel(spec, numbered):
    segments = Segments.from_map(np.array(numbered))
    picture = Picture(RANDOM.integers(0, 256, (*segments.index.shape, 3), np.uint8))
    for descriptor in jaxctx.load_spec(spec).descriptors:
        rows = descriptor.describe(picture, segments, descriptor.prepare([picture], RANDOM))
        assert len(rows) == len(segments) and np.isfinite(rows).all()


def test_a_small_segment_survives_shrinking():
    numbered = np.ones((100, 100), int)
    numbered[41, 77] = 2
    assert Segments.from_map(numbered).resized(10, 10).index[4, 7] == 2


@pytest.mark.parametrize("segmenter", [Superpixels(count=12), StableCuts(fewest=4, most=6)])
def test_segmenters_follow_plain_edges(segmenter):
    truth = cells((90, 120), 4).index
    colours = np.array([(200, 40, 40), (40, 200, 40), (40, 40, 200), (220, 220, 220)])
    image = colours[truth] + np.random.default_rng(0).normal(0, 5, (90, 120, 3))
    segments = segmenter.segment(Picture(image.astype(np.uint8)))
    assert 4 <= len(segments) <= 12 and segments.index.all()
    assert segments.count(truth, 4).max(1).sum() > 0.97 * truth.size


@pytest.mark.parametrize("segmenter", [Superpixels(), StableCuts()])
@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (50, 50)])
def test_segmenters_cover_flat_and_thin_pictures(segmenter, shape):
    assert segmenter.segment(Picture(np.zeros((*shape, 3), np.uint8))).index.all()


def test_agreement_is_the_adjusted_rand_index_over_pixels():
    first, area = RANDOM.integers(0, 4, 30), RANDOM.integers(500, 900, 30)
    second = np.where(RANDOM.random(30) < 0.3, 0, first)
    expected = adjusted_rand_score(np.repeat(first, area), np.repeat(second, area))
    assert agreement(first, second, area) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
@pytest.mark.parametrize("segments", [0, 3, 255, 256])
@pytest.mark.parametrize("shape", [(40, 30), (1, 900), (900, 1), (5, 0)])
def test_counts_agree_with_a_loop_over_the_pixels(dtype, segments, shape):
    random = np.random.default_rng(0)
    index = random.integers(0, segments + 1, shape, np.uint16)
    codes = random.integers(0, 256, shape[::-1]).astype(dtype).T
    expected = np.zeros((segments + 1, 256), int)
    np.add.at(expected, (index, codes), 1)
    counted = Segments(index, np.arange(segments) + 1).count(codes, 256)
    np.testing.assert_array_equal(counted, expected[1:])
