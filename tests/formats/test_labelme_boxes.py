import jaxctx


def test_each_kind_of_shape(scene):
    shapes = [
        {"label": "a", "points": [[5, 9], [1, 2], [7, 3]], "shape_type": "polygon", "group_id": 1},
        {"label": "a", "points": [[20, 20], [30, 40]], "shape_type": "rectangle", "group_id": 1},
        {"label": "b", "points": [[10, 10], [13, 14]], "shape_type": "circle", "group_id": None},
        {"label": "nose", "points": [[3, 3]], "shape_type": "point"},
    ]
    truth = jaxctx.read_truth(scene.write("x.json", {"version": "5", "shapes": shapes}))
    assert (truth.image_ids, truth.classes) == (("x",), ("a", "b"))
    assert truth.boxes.tolist() == [[1, 2, 30, 40], [5, 5, 15, 15]]
