import itertools

import jax
import numpy as np
import pytest
import sklearn_regions
from msgspec.structs import replace
from scipy.special import softmax

import jaxctx
from jaxctx import InputError, Masks, Scenes, SegmentTable
from jaxctx.energy.counted_terms import Cooccurrence, MeanRelation, Prior
from jaxctx.energy.learned_terms import Belief
from jaxctx.energy.model import energy
from jaxctx.regions.relations import Fuzzy
from jaxctx.regions.segmenters import Superpixels
from jaxctx.regions.segments import Segments
from jaxctx.regions.synthetic import landscapes
from jaxctx.regions.turns import Turn


def accuracies(model, scenes, truth):
    """Region accuracy without context, and with it."""
    found = (jaxctx.predict(model, scenes, context=context) for context in (False, True))
    return [jaxctx.evaluate(labels, truth).region_accuracy for labels in found]


def labels_of(model, scenes):
    return {
        name: image.labels.tolist() for name, image in jaxctx.predict(model, scenes).images.items()
    }


def own_model(truth, seed, spoil=lambda logits: softmax(logits, 1)):
    """Given regions, with the scores of a noisy classifier."""
    random, segments, scores = np.random.default_rng(seed), dict(truth.given_regions()), {}
    for name, numbered in segments.items():
        true = Segments.from_map(numbered).class_counts(truth.mask(name), len(truth.classes)) > 0
        scores[name] = spoil(2 * (2 * true + random.normal(size=true.shape)))
    return Scenes(segments=segments, scores=scores)


def test_context_helps_on_unseen_images(model, unseen):
    before, after = accuracies(model, *unseen)
    assert after > max(before + 4, 95)


def test_confidence_is_higher_for_right_labels(model, unseen):
    images = jaxctx.explain(model, unseen[0], truth=unseen[1]).images
    right = np.concatenate([image.after == image.truth for image in images])
    confidence = np.concatenate([image.confidence for image in images])
    assert confidence.mean() == pytest.approx(right.mean(), abs=0.05)
    before = np.concatenate([image.before == image.truth for image in images])
    confidence = np.concatenate([image.confidence_before for image in images])
    assert confidence[before].mean() > confidence[~before].mean() + 0.1


@pytest.mark.parametrize("name", ["ri-ebm", "galleguillos", "papadopoulos"])
def test_the_papers_models_gain_from_context(quick, name, seen, unseen):
    before, after = accuracies(jaxctx.fit(quick(name), *seen), *unseen)
    assert after > before + 3


def test_the_papers_energy_agrees_with_the_rivals(model, seen):
    """With the same beliefs and published weights, the rival's labels are a minimum of ours."""
    terms = (
        Belief(log=False, weight=1.4),
        Prior(weight=0.3),
        MeanRelation(edges="fuzzy", weight=0.8),
        Cooccurrence(),
    )
    random, scenes = np.random.default_rng(0), []
    for name in seen[1].ids:
        regions, labels = sklearn_regions.split_regions(seen[1].maps[name])
        scenes.append(sklearn_regions.Scene(labels, None, sklearn_regions.relate(regions)))
    beliefs = [random.dirichlet(np.ones(10), len(scene.labels)) for scene in scenes]
    graphs = [
        jaxctx.Graph(p, edges={"fuzzy": s.relations}) for p, s in zip(beliefs, scenes, strict=True)
    ]
    examples = [jaxctx.Example.labelled(g, s.labels) for g, s in zip(graphs, scenes, strict=True)]
    ours, theirs = (
        jaxctx.EnergyModel.counted(terms, examples),
        sklearn_regions.statistics(scenes, 10),
    )
    for table, expected in zip(ours.tables[1:], [theirs[0], theirs[2], theirs[1]], strict=True):
        np.testing.assert_allclose(table, expected, atol=1e-5)
    labels = sklearn_regions.icm(beliefs[0], scenes[0].relations, theirs)
    changes = [jaxctx.shares(ours, graphs[0], labels, 0 * labels + k).sum(1) for k in range(10)]
    np.testing.assert_array_equal(np.argmin(changes, 0), labels)


def test_a_spec_can_pin_the_published_weights(quick, seen):
    spec = quick("ri-ebm", fall_back=False)
    spec = replace(spec, terms=[replace(term, pinned=True) for term in spec.terms])
    np.testing.assert_allclose(jaxctx.fit(spec, *seen).energy.weights, [1.4, 0.3, 0.8, 1])
    assert spec.relations == (Fuzzy(20, 0.25, 10, 0.6),)


def test_the_same_seed_gives_the_same_file_and_it_predicts_the_same(
    quick, model, seen, unseen, tmp_path
):
    jaxctx.save(model, tmp_path / "a")
    jaxctx.save(jaxctx.fit(quick("regions"), *seen, key=jax.random.key(0)), tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert labels_of(jaxctx.load(tmp_path / "a"), unseen[0]) == labels_of(model, unseen[0])


def test_labels_depend_on_neither_other_images_nor_numbering(model, unseen, compilations):
    scenes, expected = unseen[0], labels_of(model, unseen[0])
    for place, name in enumerate(scenes.ids[:5]):
        alone = Scenes({name: scenes.images[name]}, {name: (1000 - scenes.segments[name]) % 1000})
        with compilations() as seen:
            assert labels_of(model, alone)[name] == expected[name][::-1]
        assert place == 0 or seen == []  # only the first lone image compiles


def test_images_with_no_region_one_region_or_one_pixel(model, unseen):
    image = unseen[0].image(unseen[0].ids[0])
    none, one, dot = np.zeros((3, *image.shape[:2]), int)
    one[:20], dot[5, 5] = 4, 9
    maps = {"none": none, "one": one, "dot": dot}
    found = jaxctx.predict(model, Scenes(dict.fromkeys(maps, image), maps)).images
    assert (found["none"].mask() == -1).all()
    assert (found["one"].mask() >= 0).sum() == 20 * image.shape[1]
    assert (found["dot"].mask() >= 0).sum() == 1
    assert labels_of(model, Scenes({"none": image}, {"none": none})) == {"none": []}


def test_a_large_image_is_described_at_its_working_size(quick, seen, unseen):
    model, name = jaxctx.fit(quick("ri-ebm", longest_side=160), *seen), unseen[0].ids[0]
    large = (
        {name: v[name].repeat(4, 0).repeat(4, 1)} for v in (unseen[0].images, unseen[0].segments)
    )
    assert labels_of(model, Scenes(*large))[name] == labels_of(model, unseen[0])[name]


def test_overhead_labels_turn_with_the_image(quick, seen, unseen):
    spec = quick("regions-overhead", segmenter=Superpixels(count=14))
    model, image = jaxctx.fit(spec, *seen, auto_segments=True), unseen[0].image(unseen[0].ids[0])
    turns = {str(flags): Turn(*flags) for flags in itertools.product([False, True], repeat=3)}
    found = jaxctx.predict(model, Scenes({k: turn.apply(image) for k, turn in turns.items()}))
    first, *others = (turn.undo(found.images[k].mask()) for k, turn in turns.items())
    for other in others:
        np.testing.assert_array_equal(other, first)
    assert (
        jaxctx.evaluate(jaxctx.predict(model, Scenes(unseen[0].images)), unseen[1]).pixel_accuracy
        > 88
    )
    with pytest.raises(InputError, match="Leave --segments out"):
        jaxctx.predict(model, unseen[0])


def test_own_scores_are_calibrated_and_then_given_context(quick, seen, unseen):
    def spoil(logits):
        return softmax(3 * logits + 9 * (np.arange(10) == 1), 1).round(3)

    model = jaxctx.fit(quick("regions"), own_model(seen[1], 0, spoil), seen[1])
    assert model.record.stages == ("your scores", "calibration", "context")
    assert (np.diff(model.record.accuracy[:, 0]) > 2).all()
    before, after = accuracies(model, own_model(unseen[1], 1, spoil), unseen[1])
    assert after > before + 10
    with pytest.raises(
        InputError, match="fitted on probabilities, and these scores look like logits"
    ):
        jaxctx.predict(model, own_model(unseen[1], 1, lambda logits: logits))
    with pytest.raises(InputError, match="fitted on --region-scores, and is given images alone"):
        jaxctx.predict(model, unseen[0])


def test_own_features_are_matched_by_name(quick, seen, unseen):
    def features(truth, order):
        own = own_model(truth, 0, lambda logits: (logits * np.logspace(-3, 3, 10))[:, order])
        return Scenes(
            segments=own.segments, features=SegmentTable(own.scores, [f"f{i}" for i in order])
        )

    model = jaxctx.fit(quick("regions"), features(seen[1], np.arange(10)), seen[1])
    before, after = accuracies(model, features(unseen[1], np.arange(10)[::-1]), unseen[1])
    assert after > before + 10 > 60
    with pytest.raises(InputError, match="Missing: 'f9'"):
        jaxctx.predict(model, features(unseen[1], np.arange(9)))


def test_fitting_falls_back_where_context_says_nothing(quick):
    def shuffled(seed):
        random = np.random.default_rng(seed)
        grid = np.arange(9).reshape(3, 3).repeat(15, 0).repeat(15, 1)
        maps = {f"{k}": random.integers(0, 10, 9) for k in range(40)}
        scores = {
            k: softmax(4 * np.eye(10)[v] + random.normal(0, 2, (9, 10)), 1) for k, v in maps.items()
        }
        scenes = Scenes(segments=dict.fromkeys(maps, grid + 1), scores=scores)
        return scenes, Masks(list("abcdefghij"), {k: v[grid] for k, v in maps.items()})

    model = jaxctx.fit(quick("regions"), *shuffled(0))
    assert model.record.strength == 0
    assert "is left out" in str(model.describe()[1])
    before, after = accuracies(model, *shuffled(1))
    assert after == before


def test_one_class(quick):
    scenes, truth = landscapes(4)
    truth = Masks(["all"], {name: np.where(mask == 0, 0, 255) for name, mask in truth.maps.items()})
    model = jaxctx.fit(quick("ri-ebm"), scenes, truth)
    assert accuracies(model, Scenes(scenes.images, truth.given_regions()), truth) == [100, 100]


def test_the_explanation_adds_up(model, unseen):
    scenes, truth = unseen
    explanation = jaxctx.explain(model, Scenes(scenes.images), truth=truth)
    graphs, labels = model.graphs(scenes), labels_of(model, scenes)
    assert [image.after.tolist() for image in explanation.images] == list(labels.values())
    image = next(image for image in explanation.images if (image.before != image.after).any())
    total = float(energy(model.energy, graphs[image.id], image.after))
    once = np.where([isinstance(t, jaxctx.AbstractPairTerm) for t in model.spec.terms], 0.5, 1)
    assert [image.total_energy, (image.shares @ once).sum()] == pytest.approx([total] * 2, abs=1e-3)
    changed = np.arange(len(image.after)) == (image.before != image.after).argmax()
    undone = float(
        energy(model.energy, graphs[image.id], np.where(changed, image.before, image.after))
    )
    assert image.shares_before[changed].sum() - image.energy[changed][0] == pytest.approx(
        undone - total, abs=1e-3
    )
    confusion = explanation.confusion()
    assert 100 * confusion.trace() / confusion.sum() == pytest.approx(accuracies(model, *unseen)[1])
    water, dune, field = map(model.classes.index, ["water", "dune", "field"])
    assert explanation.cooccurrence[water, dune] > 0.3 > 0 == explanation.cooccurrence[water, field]
    above = explanation.relations["above (pairs layout)"]
    assert above[dune, water] > above[field, water]


def test_input_that_the_model_was_not_fitted_on_is_refused(model, unseen):
    scenes, truth = unseen
    with pytest.raises(InputError, match="Pass --segments"):
        jaxctx.predict(model, Scenes(scenes.images))
    with pytest.raises(InputError, match="Pass --images"):
        jaxctx.predict(model, Scenes(segments=scenes.segments))
    fine = np.arange(1, 193).reshape(12, 16).repeat(10, 0).repeat(10, 1)
    with pytest.raises(InputError, match=r"fitted on whole regions.*about 192 segments"):
        jaxctx.predict(model, Scenes(scenes.images, dict.fromkeys(scenes.ids, fine)))
    with pytest.raises(InputError, match="same classes, in the same order"):
        jaxctx.explain(model, scenes, truth=Masks(truth.classes[::-1], truth.maps))


def test_fitting_needs_something_to_hold_out(quick, seen):
    with pytest.raises(InputError, match=r"40 image\(s\) in 1 group"):
        jaxctx.fit(quick("ri-ebm"), *seen, groups=dict.fromkeys(seen[0].ids, "one video"))


def test_black_and_white_masks_are_not_taken_for_one_class(quick):
    scenes, truth = landscapes(3)
    truth = Masks(["ground", "sky"], {k: 255 * (mask == 0) for k, mask in truth.maps.items()})
    with pytest.raises(InputError, match="`sky 255 255 255`"):
        jaxctx.fit(quick("ri-ebm"), scenes, truth)


def test_a_term_must_read_what_the_spec_declares():
    with pytest.raises(InputError, match=r"'pairs layout' reads `edges`.*'fuzzy'"):
        replace(jaxctx.load_spec("ri-ebm"), terms=jaxctx.load_spec("regions").terms[::2])
