from pathlib import Path

import exports
import pytest
from exports import put
from imported import NAMES, assert_same, labels, read_back, write_image


def test_a_spreadsheets_csv(init, pictures):
    rows = ["Boxes;;;;;;;", "filename;width;height;class;xmin;ymin;xmax;ymax"]
    for picture in pictures:
        name = exports.link(picture, Path("s/photos")).name
        rows += [
            f"{name};200;120;{NAMES[label]};" + ";".join(f"{side},0" for side in box)
            for label, *box in picture.boxes
        ] or [f"{name};200;120;;;;;"]
    Path("s/boxes.csv").write_text("\r\n".join([*rows, ";;;;;;;"]), encoding="utf-8-sig")
    put(Path("names.txt"), NAMES)
    init("s/boxes.csv -names names.txt")
    assert_same(read_back()[1], pictures, has_split=False)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([f"p{i}.jpg,0.1,0.1,0.5,0.5,a" for i in (0, 2, 3)], "run from 0 to 1"),
        ([f"p{i}.jpg,50,50,20,20,a" for i in (0, 2, 3)], "order of the coordinates"),
        (["image,x,y,w,h,label", "p0.jpg,5,5,20,20,a"], "not known to be a box's corners"),
        (["p0.jpg,5,5,20,20,a", "p2.jpg,5,5,5,20,20,a"], "b.csv:2: expected image,x1"),
        (["p0.jpg,5,5,20,20,a", "lost/p0.jpg,1,1,9,9,a"], "labelled twice"),
        (["p0.jpg,,,,,", "p2.jpg,,,,,"], "no image to train on has a box"),
        (["p0.jpg,5,5,20,20,a"], "too few images"),
    ],
)
def test_a_csv_that_would_be_misread_is_refused(init, pictures, rows, message):
    for picture in pictures:
        exports.link(picture, Path("s"))
    put(Path("s/b.csv"), rows)
    assert message in init("s/b.csv", status=1)


@pytest.mark.parametrize(
    "rows",
    [
        ['"image","xmin","ymin","xmax","ymax","label"', '"a.jpg",10,10,40,30,"cat"'],  # VoTT
        ["ymin,xmin,ymax,xmax,class,filename", "10,10,30,40,cat,a.jpg"],
        [",image_id,y_min,x_min,y_max,x_max,class_id,class_name", "0,a,10,10,30,40,7,cat"],
        ["filename,width,height,class,xmin,ymin,xmax,ymax", "a.jpg,200,120,cat,20,20,80,60"],
        ["a.jpg,200,120,cat,20,20,80,60"],
        ["filename,width,height,class,xmin,ymin,xmax,ymax", "a.jpg,30,20,cat,10,10,40,30"],
        [
            "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,image_width,image_height",
            "cat,20,20,60,40,a.jpg,200,120",
        ],
        ["cat,10,10,30,20,a.jpg,100,60"],  # makesense, before it had a header
        ["file,left,top,width,height,tag", "a.jpg,10,10,30,20,cat"],
        ["file,label,x0,y0,x1,y1", "a.jpg,cat,10,10,40,30"],
        ["file,label,x_center,y_center,w,h", "a.jpg,cat,0.25,0.33333,0.3,0.33333"],
        ["file,label,x1,y1,x2,y2,x3,y3,x4,y4", "a.jpg,cat,10,20,25,10,40,20,25,30"],
        ["file;width;height;label;x1;y1;x2;y2", "a.jpg;5.000;3.000;cat;500,0;500;2.000;1 500"],
        ["file,width,height,label,x1,y1,x2,y2", 'a.jpg,"5,000",3000,cat,500.0,500,"2,000",1500'],
    ],
)
def test_each_tools_columns(init, rows):
    write_image("s/a.jpg")
    put(Path("s/boxes.csv"), rows)
    init("s -valid 0")
    assert labels("a") == [[0, 0.25, 0.3333, 0.3, 0.3333]] and read_back()[0] == ["cat"]


@pytest.mark.parametrize("header", [[], ["image,xmin,ymin,xmax,ymax"]])
def test_no_class_column_is_one_class(init, header):
    write_image("s/a.jpg")
    put(Path("s/boxes.csv"), [*header, "a.jpg,10,10,40,30"])
    assert "no class column" in init("s -valid 0") and read_back()[0] == ["object"]
    init("s -valid 0 -names car -out named")
    assert read_back("named")[0] == ["car"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["image,x1,y1,x2,y2,kind", "a.jpg,1,1,9,9,cat", "a.jpg,2,2,9,9,dog"], "If kind holds"),
        (['a.jpg,10,10,"1,040",30,cat'], "b.csv:1: 1,040 could be thousands or a decimal"),
        (["a.jpg,99,60,cat,1,1,9,9", "a.jpg,50,60,cat,2,2,9,9"], "another width and height"),
    ],
)
def test_an_ambiguous_csv_is_refused(init, rows, message):
    write_image("s/a.jpg")
    put(Path("s/b.csv"), rows)
    assert message in init("s -valid 0", status=1)


def test_open_images(init):
    header = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsGroupOf"
    for part, name in ("train", "00a1"), ("validation", "1234"):
        write_image(f"s/{part}/{name}.jpg")
        rows = [f"{name},xclick,/m/01yrx,1,0.1,0.4,0.2,0.6,0,{is_group}" for is_group in (0, 1)]
        put(Path(f"s/{part}-annotations-bbox.csv"), [header, *rows])
    put(Path("s/class-descriptions-boxable.csv"), ["/m/0bt9lr,Dog", "/m/01yrx,Cat"])
    assert "crowd boxes: 2" in init("s")
    names, found = read_back()
    assert names == ["Cat"] and found["1234.jpg"][0] == "valid"
    assert labels("00a1") == [[0, 0.25, 0.4, 0.3, 0.4]]


def test_a_column_gives_the_split(init):
    rows = ["image,x1,y1,x2,y2,label,split"]
    for part in "train", "val":
        write_image(f"s/{part}-a.jpg")
        rows.append(f"{part}-a.jpg,1,1,9,9,cat,{part}")
    put(Path("s/boxes.csv"), rows)
    assert "the source's own" in init("s") and read_back()[1]["val-a.jpg"][0] == "valid"


def test_control_codes_and_full_width_digits(init):
    write_image("s/a.jpg")
    rows = ["a.jpg,\uff11\uff10\uff0e\uff10,10,40,30,\x1b[32mcat\x1b[0m", "a.jpg,10,10,40,30,cat\0"]
    put(Path("s/b.csv"), rows)
    init("s -valid 0")
    assert labels("a") == [[0, 0.25, 0.3333, 0.3, 0.3333]] * 2 and read_back()[0] == ["cat"]


@pytest.mark.parametrize("text", ["", "image,xmin,ymin,xmax,ymax,class"])
def test_only_the_training_file_may_not_be_empty(init, pictures, text):
    exports.retinanet(Path("s"), pictures, NAMES)
    put(Path("s/test.csv"), text)
    assert "passed over" in init("s")
    put(Path("s/train_annotations.csv"), text)
    assert "s/train_annotations.csv: th" in init("s -skip_bad -out other", status=1)
