import pytest

from jaxctx import InputError
from jaxctx.formats.id_lists import read_class_map, read_groups, read_ids
from jaxctx.image_ids import match_ids


def test_ids_as_people_save_them(scene):
    assert read_ids(scene.write("ids.txt", '\ufeff1\r\n\r\n my photo \r\n"2"\r\n1')) == [
        "1",
        "my photo",
        "2",
    ]


def test_ids_match_by_the_strictest_reading_that_serves():
    assert match_ids(["1", "001"], ["001", "1"]).tolist() == [1, 0]
    assert match_ids(["a.b", "v/a.c.png"], ["a.c", "a.b.jpg"]).tolist() == [1, 0]
    assert match_ids(["b/1", "a/1"], ["7", "8"], None, ["a/1.jpg", "b/1.jpg"]).tolist() == [1, 0]
    assert match_ids(["1", "2"], ["1", "2"], ["x.jpg", "y.jpg"], ["y.jpg", "x.jpg"]).tolist() == [
        1,
        0,
    ]
    with pytest.raises(InputError, match="'01', '001'"):
        match_ids(["1"], ["01", "001"])


@pytest.mark.parametrize(
    "text",
    [
        "1 x\n2  x\n3 y",
        "Clips\n1.0;x;late\n2.0;x;\n3.0;y;dark",
        "id,group\n001,x\n002,x\n003,y",
        "3\ty\n1\tx\n2\tx",
    ],
)
def test_groups_from_a_file(scene, text):
    assert read_groups(str(scene.write("g.txt", text)), ["1", "2", "3"]) == {
        "1": "x",
        "2": "x",
        "3": "y",
    }


def test_groups_from_a_pattern():
    assert read_groups(r"(.*)_\d+", ["a_b_1", "c_2"]) == {"a_b_1": "a_b", "c_2": "c"}
    assert read_groups("^[a-z]+", ["1"], ["clip7.jpg"]) == {"1": "clip"}
    for wrong, message in ("missing.txt", "no group to '1'"), ("(", "nor a regular expression"):
        with pytest.raises(InputError, match=message):
            read_groups(wrong, ["1"])


def test_class_maps(scene):
    expected = {"0": "1", "tv": "tv monitor"}
    assert read_class_map("0=1,tv=tv monitor") == expected
    assert read_class_map(str(scene.write("m.json", {"0": 1, "tv": "tv monitor"}))) == expected
    for text in "0,1\ntv,tv monitor", "0: 1\ntv: tv monitor", '0 1\ntv "tv monitor"':
        assert read_class_map(str(scene.write("m.txt", text))) == expected
    with pytest.raises(InputError, match="'0' is listed twice"):
        read_class_map("0=1,0=2")
