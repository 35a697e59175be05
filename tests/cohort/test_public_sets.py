"""The published tables where they are at hand, around stand-ins for the images."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from dicoms import film, view, write_dicom
from PIL import Image
from support import DATA, needs_data

import mammolab
from mammolab.cohort.table import read_cohort
from mammolab.settings.errors import MammolabError

CBIS = DATA / "tables/cbis-ddsm"


@pytest.fixture
def build(tmp_path):
    def build(root=tmp_path / "set", **options):
        listing = mammolab.build_cohort(root, out=tmp_path / "cohort.csv", overwrite=True, **options)
        assert len(read_cohort(tmp_path / "cohort.csv").cells) == len(listing.rows)
        return listing

    (tmp_path / "set").mkdir()
    return build


def put(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    os.link(content, path) if isinstance(content, os.PathLike) else path.write_text(content)


def counts(rows, column):
    return rows[column].value_counts().to_dict()


def cbis_download(tmp_path, layout, subjects=""):
    """Every series of TCIA's own list. The mask is half its image's size, and comes first or second in turn."""
    mask = np.zeros((50, 30), np.uint8)
    mask[10:20, 5:25] = 255
    pictures = {"full": film(100, 60) >> 4, "mask": mask, "crop": film(200, 120)[60:100, 10:50] >> 4}
    suffix, files = "jpg" if layout == "jpeg" else "dcm", {}
    for name, pixels in pictures.items():
        files[name] = tmp_path / f"{name}.{suffix}"
        if layout == "jpeg":
            Image.fromarray(pixels.astype(np.uint8)).save(files[name], quality=90)
        else:
            write_dicom(files[name], pixels.astype(np.uint8), bits=8)
    for table in (*CBIS.glob("*_set.csv"), *[CBIS / "metadata.csv"] * (layout == "tcia")):
        shutil.copyfile(table, tmp_path / "set" / table.name)
    listed = pd.read_csv(CBIS / "metadata.csv")
    for number, series in listed[listed["Subject ID"].str.contains(subjects)].iterrows():
        folder = {
            "tcia": series["File Location"],
            "idc": f"cbis_ddsm/{series['Subject ID']}/{series['Study UID']}/MG_{series['Series UID']}",
            "jpeg": f"jpeg/{series['Series UID']}",
        }[layout]
        single = {"f": "full", "R": "mask", "c": "crop"}[series["Series Description"][0]]
        held = [single] if series["Number of Images"] == 1 else ["mask", "crop"][:: 1 if number % 2 else -1]
        for index, name in enumerate(held):
            put(tmp_path / "set" / folder / f"1-{index + 1}.{suffix}", files[name])
    return files


@needs_data
def test_cbis_gives_the_papers_masses_and_mends_the_joint_split(build, tmp_path):
    files = cbis_download(tmp_path, "tcia")
    crops = build(abnormality="mass", rows="crop").rows
    assert counts(crops, "split") == {"train": 1318, "test": 378}
    assert counts(crops, "label") == {"malignant": 784, "recalled-benign": 771, "negative": 141}
    assert all(files["crop"].samefile(path) for path in crops["path"])
    assert len(build(abnormality="mass").rows) == 1592
    both = build()
    assert "31 patients are in both official splits" in both.summary and "1,566 patients" in both.summary
    assert both.rows.groupby("patient")["split"].nunique().max() == 1
    assert not both.rows.duplicated(["patient", "side", "view"]).any()


@needs_data
@pytest.mark.parametrize("layout", ["tcia", "idc", "jpeg"])
def test_cbis_boxes_in_every_download(build, tmp_path, layout):
    files = cbis_download(tmp_path, layout, subjects="Calc.*P_000[0-3]")
    listing = build(abnormality="calcification", rows="lesion")
    assert len(listing.rows) > 20 and len(listing.rows) + len(listing.exclusions) == 1872
    assert listing.rows[["x", "y", "width", "height"]].drop_duplicates().to_numpy().tolist() == [[10, 20, 40, 20]]
    assert files["full"].samefile(listing.rows["path"][0]) and "differ in size" in listing.summary


def test_cbis_without_its_tables(build, tmp_path):
    view(tmp_path / "set/Mass-Test_P_00016_LEFT_CC/a/b/1-1.dcm")
    with pytest.raises(MammolabError, match="lacks mass_case_description_train_set.csv"):
        build()


@needs_data
def test_mini_ddsm(build):
    rows = build(DATA / "mini-ddsm").rows
    found = rows[rows["label"] != "negative"]
    assert len(rows) == 24 and len(found) == 8
    assert set(found["patient"] + found["side"] + found["label"].str[0]) == {
        "C_0029Lb",
        "C_0033Rb",
        "C_0001Rm",
        "C_0005Rm",
    }
    lesions = build(DATA / "mini-ddsm", rows="lesion")
    assert len(lesions.rows) == 7 and "1 × its mask is missing" in lesions.summary
    assert lesions.rows["width"].between(20, 900).all()


@needs_data
def test_cmmd_labels_one_breast_by_its_header(build, tmp_path):
    shutil.copyfile(
        DATA / "tables/cmmd/CMMD_clinicaldata_revision.xlsx", tmp_path / "set/CMMD_clinicaldata_revision.xlsx"
    )
    for number, side in enumerate("LR"):
        view(tmp_path / f"set/CMMD/D1-0001/a/1-{number}.dcm", "D1-0001", side=side)
    listing = build()
    assert listing.rows[["side", "label", "age", "subset"]].to_numpy().tolist() == [["R", "benign", "44", "D1"]]
    assert counts(listing.exclusions, "reason")["its image is not in the folder"] == 1871
    assert "1 × no outcome" in listing.summary


@needs_data
def test_chest_xray_agrees_with_the_cohort_made_from_it(build):
    rows = build(DATA / "chest-xray", labels=DATA / "tables/chest-xray").rows
    known = read_cohort(DATA / "chest-xray/cohort.csv").cells
    assert set(rows["path"] + rows["patient"] + rows["label"]) == set(known["path"] + known["patient"] + known["label"])


def test_rsna(build, tmp_path):
    header = "site_id,patient_id,image_id,laterality,view,age,cancer,biopsy,invasive,BIRADS,implant,density,machine_id,difficult_negative_case"
    lines = [
        "1,5,11,L,CC,61.0,1,1,1,0.0,0,B,29,False",
        "1,5,12,R,AT,61.0,0,0,0,0.0,0,,29,True",
        "2,6,13,R,MLO,,0,0,0,,0,C,21,False",
    ]
    put(tmp_path / "set/train.csv", "\n".join([header, *lines]))
    for name in ("5/11", "5/12", "6/13"):
        put(tmp_path / f"set/train_images/{name}.dcm")
    rows = build().rows
    assert list(rows["label"]) == ["malignant", "recalled-benign", "negative"] and list(rows["density"]) == [
        "b",
        "",
        "c",
    ]
    with pytest.raises(MammolabError, match="--rows lesion is not possible"):
        build(rows="lesion")
    put(tmp_path / "mine.csv", "patient,label\n5,malignant")
    with pytest.raises(MammolabError, match="--kind hospital"):
        build(labels=tmp_path / "mine.csv")


def test_vindr(build, tmp_path):
    header = "study_id,series_id,image_id,laterality,view_position,height,width,breast_birads,breast_density"
    first, second = "s,x,i,L,CC,9,9,BI-RADS 4,DENSITY C", "t,x,j,R,MLO,9,9,BI-RADS 1,DENSITY A"
    put(tmp_path / "set/breast-level_annotations.csv", f"{header},split\n{first},training\n{second},test")
    findings = f"{first},['Mass'],BI-RADS 3,10.2,20,40.4,70,training\n{second},['No Finding'],,,,,,test"
    put(
        tmp_path / "set/finding_annotations.csv",
        f"{header},finding_categories,finding_birads,xmin,ymin,xmax,ymax,split\n{findings}",
    )
    put(tmp_path / "set/images/s/i.dicom")
    put(tmp_path / "set/images/t/j.dicom")
    images = build()
    assert images.rows[["patient", "label", "split", "density"]].to_numpy().tolist() == [
        ["s", "malignant", "train", "c"],
        ["t", "negative", "test", "a"],
    ]
    assert "proxies" in images.summary
    assert build(rows="lesion").rows[["label", "x", "y", "width", "height"]].to_numpy().tolist() == [
        ["benign", 10, 20, 30, 50]
    ]


def test_inbreast(build, tmp_path):
    header = "Patient ID;Patient age;Laterality;View;Acquisition date;File Name;ACR;Bi-Rads"
    put(
        tmp_path / "set/INbreast.csv",
        f"{header}\nremoved;removed;L;MLO;201001;226;4;4a\nremoved;removed;R;CC;201001;227; ;1\n;;;;;;2;2",
    )
    put(tmp_path / "set/AllDICOMs/226_6c61_MG_L_ML_ANON.dcm")
    put(tmp_path / "set/AllDICOMs/227_6c61_MG_R_CC_ANON.dcm")
    rows = build().rows[["patient", "view", "label", "birads"]]
    assert rows.to_numpy().tolist() == [["6c61", "MLO", "malignant", "4a"], ["6c61", "CC", "negative", "1"]]


def test_mias(build, tmp_path):
    lines = [
        "mdb001 G CIRC B 535 425 197",
        "mdb002 G CALC M *NOTE 3*",
        "mdb003 D NORM ",
        "mdb004 F MISC B 9 90 5",
        "mdb004 F MISC M 70 80 5",
    ]
    put(tmp_path / "set/Info.txt", "Prose about mdb001 and others.\n" + "\n".join(lines))
    for number in range(1, 5):
        put(tmp_path / f"set/all-mias/mdb00{number}.pgm")
    rows = build().rows
    assert list(rows["patient"] + rows["side"] + rows["label"]) == [
        "001Rbenign",
        "001Lmalignant",
        "002Rnegative",
        "002Lmalignant",
    ]
    lesions = build(rows="lesion")
    assert lesions.rows[["x", "y", "width"]].to_numpy().tolist() == [[338, 402, 394], [4, 929, 10], [65, 939, 10]]
    assert list(lesions.exclusions["reason"]) == ["it shows no marked lesion", "its finding has no coordinates"]
