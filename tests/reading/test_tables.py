import numpy as np
import pytest

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.exchange.reading import csv_tables, import_examples

PLAIN = "image,y,x,label\na.png,10.5,20,sky\na.png,40,90,Gefäß\na.png,50,3,sky\n"


def found(project):
    names = {label.value: name for name, label in project.labels.items()}
    return sorted((e.image, e.pixels.origin, e.value, names[e.value]) for e in project.examples)


@pytest.fixture
def load(tmp_path):
    def load(project, text, encoding="utf-8", **options):
        (tmp_path / "points.csv").write_bytes(text.encode(encoding))
        return import_examples(project, tmp_path / "points.csv", **options)

    return load


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " | "),
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", ";").replace("10.5", "10,5"),
        PLAIN.replace(",", ";").replace("10.5", "10,500"),
        PLAIN.replace("10.5", '"10,5"'),
        PLAIN.replace("10.5", "1.05E+01"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\r\n,,,,\r\n\r\n"),
        PLAIN.replace("image,y,x,label", " File Name ,Y (px),X [pixels],CLASS"),
        PLAIN.replace("a.png,40", "C:\\data\\A.PNG,40").replace("a.png,50", "a,50"),
        PLAIN.replace("3,sky", "3, Sky.") + "a.png,500,3,sky\n",
        'Points by image, y and x: "day 1\n\n' + PLAIN,
        "sep=,\n" + PLAIN + "image,y,x,label\n# checked, twice\nTotal,100.5,113,\nThe end\n",
        "label,x,note,y,image\nsky,3,,50,a.png\nGefäß,90,hm,40,a.png\nsky,20,,10.5,a.png",
    ],
)
def test_a_table_as_people_save_it(project, load, text):
    load(project, text)
    assert found(project) == [
        ("a.png", (8, 16), 2, "sky"),
        ("a.png", (40, 88), 1, "Gefäß"),
        ("a.png", (48, 0), 2, "sky"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Gefäß", "é", "µ ±°"])
def test_encodings(project, load, encoding, name):
    assert name in load(project, PLAIN.replace("Gefäß", name), encoding).labels


def test_points_are_what_the_api_adds(project, load):
    load(project, 'image,y,x,label,negative\n试样 [1],63.9,7.9,"a,b/""c""",yes\n')
    project.add_example("试样 [1].tif", 'a,b/"c"', point=(63.9, 7.9), negative=True)
    first, second = ((e.image, e.value, e.negative, e.pixels.bounds) for e in project.examples)
    assert first == second


def test_numbers_are_values(project, load):
    project.add_label("sky", 7)
    load(project, "y,x,label\n1,1,grass\n1,9,300\n1,19,7.0\n1,29,1\n", image="a.png")
    values = {name: label.value for name, label in project.labels.items()}
    assert values == {"sky": 7, "1": 1, "300": 300, "grass": 2}


def test_what_is_left_out_is_named(project, load):
    assert "1 outside the image (line 5)" in load(project, PLAIN + "a.png,64,0,sky\n").summary


def test_planes(stack, load):
    load(stack, "t,z,y,x,label\n1,2,0,0,a\n0,1,0,0,a\n")
    load(stack, "plane,y,x,label\n4,0,0,a\n")
    assert [example.plane for example in stack.examples] == [5, 1, 4]
    with pytest.raises(InputError, match="does not say which"):
        load(stack, "y,x,label\n0,0,a\n")


def test_units_and_thousands(load):
    project = Project(patch_size=8)
    project.add_image(np.broadcast_to(np.uint8(0), (4000, 4000)), pixel_size=(0.5, 0.25))
    load(project, "Centroid Y µm,Centroid X µm,label\n100,100,a\n")
    load(project, "y;x;label\n1.600;2 400,5;a\n")
    load(project, "y,x,label\n1.600,16,a\n")
    assert [e.pixels.origin for e in project.examples] == [(200, 400), (1600, 2400), (0, 16)]
    with pytest.raises(InputError, match=r"Line 2.*1,600.*thousands or decimals"):
        load(project, "y;x;label\n1,600;16;a\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("a.png,1,2,sky\n", "no header"),
        ("image,y,x\na.png,1,2\n", "no column named label"),
        ("image,y,x,Y,label\n", "two columns for y"),
        ("image,y,x,label\n", "no examples"),
        ("y,x,label\n1,2,sky\n", "say which"),
        ("image,y (µm),x (µm),label\na,1,2,sky\n", "no pixel size"),
        (PLAIN + "b.png,1,2,sky\n", r"Line 5.*'b\.png'"),
        (PLAIN + "a.png,nan,2,sky\n", "Line 5.*'nan' for y"),
        (PLAIN + "a.png,1,,sky\n", "Line 5.*nothing for x"),
        (PLAIN + "a.png,1,2,\n", "Line 5.*no label"),
        (PLAIN + "a.png,1,5,2,5,sky\n", "Line 5.*more cells"),
        (PLAIN + 'a.png,1,2,"sky\na.png,9,9,sky\n', "quote on line 5"),
        (PLAIN + "".join(f"a,1,1,n{n}\n" for n in range(300)), "302 different labels"),
        ("PK\x03\x04\0\0", "save it as CSV"),
    ],
    ids=lambda value: value[-24:],
)
def test_doubt_gets_a_message_and_changes_nothing(project, load, text, cause):
    state = project.state
    with pytest.raises(InputError, match=cause):
        load(project, text)
    assert project.state is state


def test_the_limit_on_size_is_named(project, load, monkeypatch):
    monkeypatch.setattr(csv_tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(InputError, match="limit for its kind is 10"):
        load(project, PLAIN)


def test_utf_8_is_never_mistaken_for_windows_text(project, load):
    assert "outside" in load(project, PLAIN + "a.png,\u22123.0,1,sky\n").summary


def test_an_accent_stored_apart_gives_the_name_as_it_is_typed(project, load):
    assert "Gefäß" in load(project, PLAIN.replace("ä", "a\u0308")).labels


@pytest.mark.parametrize("row", ["a.png,1,2,sky\n", "\n" * 9], ids=["points", "blank"])
def test_too_many_rows_are_refused_before_any_is_parsed(project, load, monkeypatch, row):
    monkeypatch.setattr(csv_tables, "_records", lambda *_: pytest.fail("It was parsed."))
    with pytest.raises(InputError, match="rows, and the limit is 200,000"):
        load(project, PLAIN + row * 250_000)


def test_tables_of_shapes_may_be_pasted_together_and_sorted(project, load, painted):
    header = "image,index,shape-type,vertex-index,axis-0,axis-1,label\n"
    corners = list(enumerate([(0.5, 0.5), (0.5, 10.5), (10.5, 10.5), (10.5, 0.5)]))
    rows = [
        f"{image},0,polygon,{vertex},{y},{x + shift},sky\n"
        for image, shift in zip(project.images, (0, 30), strict=True)
        for vertex, (y, x) in sorted(corners, key=lambda corner: corner[1])
    ]
    load(project, header + "".join(rows))
    assert [painted(project, image).sum() for image in project.images] == [100, 100]
    with pytest.raises(InputError, match=r"Line 10 .* repeats a vertex"):
        load(project, header + "".join(rows * 2))


def test_an_imported_point_is_as_coarse_a_mark_as_a_clicked_one(tmp_path):
    project = Project(downsample=4)
    project.add_image(np.zeros((300, 300), np.uint8), name="a")
    (tmp_path / "points.csv").write_text("y,x,label\n150,140,dot\n")
    import_examples(project, tmp_path / "points.csv")
    project.add_example("a", "dot", point=(150, 140))
    imported, clicked = (each.pixels for each in project.state.examples)
    assert (imported.step, imported.bounds) == (4, clicked.bounds)
