import pandas as pd
import pytest
from dicoms import item, view
from PIL import Image
from pydicom import uid
from support import command

import mammolab
from mammolab.cohort.table import read_cohort
from mammolab.files import parallel
from mammolab.settings.errors import MammolabError, OutputError


@pytest.fixture
def export(tmp_path):
    """007 has two exams, and 12 has one."""
    for patient, exam, date in (("007", "A1", "20150301"), ("007", "A2", "20210314"), ("12", "0055", "20210102")):
        for side in "LR":
            for position in ("CC", "MLO"):
                tags = {"StudyDate": date, "StudyInstanceUID": f"1.2.{date}", "Manufacturer": "Maker"}
                view(tmp_path / f"export/{patient}/{exam}/{side}{position}.dcm", patient, exam, side, position, **tags)
    return tmp_path / "export"


@pytest.fixture
def build(export, tmp_path):
    def build(text=None, **options):
        (tmp_path / "outcomes.csv").write_text(text or "")
        labels = tmp_path / "outcomes.csv" if text else None
        return mammolab.build_cohort(export, labels=labels, out=tmp_path / "cohort.csv", overwrite=True, **options)

    return build


def labels(listing):
    return dict(zip(listing.rows["exam"] + listing.rows["side"], listing.rows["label"], strict=True))


def reasons(listing):
    return listing.exclusions["reason"].value_counts().to_dict()


@pytest.mark.parametrize(
    "text",
    [
        "accession,side,outcome\nA2,L,malignant\n0055,R,recalled-benign",
        "Screening outcomes\n\nAccession No. ; Laterality ;PATHOLOGY\n a2 ;Left; Malignant\n\n55.0;RIGHT;Recalled benign\nTotal;2",
        "MRN\tExam date\tBreast\tResult\n7\t14/03/2021\tl\tMALIGNANT\n12.0\t02/01/2021\tr\trecalled_benign",
        "Study Instance UID,side,label\n1.2.20210314,L,malignant\n1.2.20210102,R,recalled-benign",
        "file,label\nD:\\x\\A2\\LCC.dcm,malignant\n007/A2/LMLO,malignant\n0055\\RCC.DCM,recalled-benign\n0055/RMLO.dcm,recalled-benign",
    ],
)
def test_a_breasts_label_says_nothing_of_her_other_breast_or_other_exams(build, text):
    listing = build(text)
    assert labels(listing) == {"A2L": "malignant", "0055R": "recalled-benign"}
    assert set(listing.rows["patient"]) == {"007", "12"} and len(listing.rows) == 4
    assert reasons(listing) == {"no outcome is given for it": 8}


def test_the_finest_row_wins_and_a_cancer_needs_its_side(build):
    listing = build("exam,side,label\nA1,,negative\nA2,,negative\nA2,L,malignant\n0055,,malignant")
    assert labels(listing) == {"A1L": "negative", "A1R": "negative", "A2L": "malignant", "A2R": "negative"}
    assert reasons(listing) == {"the outcome does not say which breast it is for": 4}


def test_a_patients_label_is_spread_over_exams_only_on_request(build):
    text = "patient,label\n007,malignant\n12,negative"
    assert set(build(text).rows["patient"]) == {"12"} and "--spread-labels" in build(text).summary
    assert len(build(text, spread_labels=True).rows) == 12


def test_unmatched_and_conflicting_rows_are_listed(build):
    listing = build("patient,exam,label\n7,A1,negative\n7,A1,negative\n7,A2,negative\n7,A2,malignant\n99,0055,negative")
    assert set(listing.rows["exam"]) == {"A1"}
    assert {"outcomes.csv, row 4, 5", "outcomes.csv, row 6"} <= set(listing.exclusions["detail"])
    for line in ("1 patients, 4 images", "Vendors: Maker 4", "outcome table: 1", 'exam ("exam")', "4 × its rows"):
        assert line in listing.summary


def test_other_columns_and_values_by_option(build):
    text = "Nr;Befund;Dichte\nA1;0;b\nA2;4a;c\n0055;3;c"
    listing = build(
        text, columns={"exam": "Nr", "label": "befund"}, mapping={"0": "recalled-benign", "4A": "malignant", "3": ""}
    )
    assert labels(listing) == {
        "A1L": "recalled-benign",
        "A1R": "recalled-benign",
        "A2L": "malignant",
        "A2R": "malignant",
    }
    assert set(listing.rows["dichte"]) == {"b", "c"}


def test_a_source_column_does_not_renumber_patients(build):
    assert "source" not in build("exam,label,Source\nA1,negative,PACS\nA2,negative,registry").rows


def test_a_file_of_the_same_name_in_another_folder_is_another_file(build, export):
    view(export / "12/only.dcm", "12", "0055")
    listing = build("file,label\n007/only.dcm,malignant\nA1/LCC.dcm,negative")
    assert list(listing.rows["label"]) == ["negative"] and "outcome table: 1" in listing.summary


def test_boxes_give_lesion_rows_only_on_request(build):
    text = (
        "exam,side,view,label,x,y,width,height\nA1,L,CC,benign,1,1,2,2\nA1,L,CC,malignant,3,3,2,2\nA1,R,CC,negative,,,,"
    )
    assert labels(build(text)) == {"A1L": "malignant", "A1R": "negative"} and "x" not in build(text).rows
    assert list(build(text, rows="lesion").rows["x"]) == [1, 3]


def test_birads_is_text_and_a_proxy(build):
    listing = build("exam,BI-RADS\nA1,0\nA2,4a")
    assert set(listing.rows["label"]) == {"0", "4a"} and "proxies" in listing.summary


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("exam,befund\nA1,x", {}, 'no column was recognised as the label.*--column "label=NAME"'),
        ("exam,outcome,pathology\nA1,x,y", {}, "could each be the label"),
        ("exam,label\nA1,IDC\nA2,cyst", {"mapping": {"idc": "malignant"}}, "says nothing of 'cyst'"),
        ("patient,date,label\n12,02/01/2021,x", {}, "row 2: .*day or the month first"),
        ("exam,label\n1.23457E+11,x", {}, "rounded the id"),
        ("exam,label\nZ9,x", {}, "gives no image"),
    ],
)
def test_what_is_unclear_is_refused(build, text, options, message):
    with pytest.raises(MammolabError, match=message):
        build(text, **options)


def coded(code, *modifiers):
    return [item(CodeValue=code, ViewModifierCodeSequence=[item(CodeValue=one) for one in modifiers])]


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage}, "tomosynthesis"),
        ({"NumberOfFrames": 40}, "tomosynthesis"),
        ({"ViewCodeSequence": coded("R-10242", "R-102D7")}, "spot"),
        ({"ViewCodeSequence": coded("399162004", "399163009")}, "magnification"),
        ({"ViewCodeSequence": coded("399162004", "399209000")}, "implant-displaced"),
        ({"ViewCodeSequence": coded("G-8310")}, "specimen"),
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, "magnification"),
        ({"SeriesDescription": "L CCID"}, "implant-displaced"),
        ({"ViewPosition": "XCCL"}, "not a CC or MLO"),
        ({"ViewPosition": "TAN"}, "not a CC or MLO"),
        ({"ViewPosition": ..., "SeriesDescription": "L XCCL"}, "not a CC or MLO"),
        ({"Modality": "DX", "BodyPartExamined": "CHEST"}, "another part of the body"),
        ({"Modality": "US"}, "another modality"),
        ({"Modality": "SR", "Rows": ..., "PixelData": ...}, "report"),
        ({"Rows": 60000, "Columns": 60000}, "unreadable"),
        ({"PresentationIntentType": "FOR PROCESSING"}, "twin"),
    ],
)
def test_what_is_no_screening_view_is_listed(build, export, tags, reason):
    view(export / "extra", "007", "A1", **tags)
    listing = build()
    assert len(listing.rows) == 12 and reason in listing.exclusions["reason"].item()


def test_stray_files_stop_nothing_and_sources_are_not_written_to(build, export):
    view(export / "DICOMDIR", Rows=..., PixelData=...)
    (export / "notes.txt").write_text("hello")
    (export / "copy.dcm").write_bytes((export / "12/0055/LCC.dcm").read_bytes())
    (export / "cut.dcm").write_bytes((export / "copy.dcm").read_bytes()[:300])
    (export / "link.dcm").symlink_to("gone")
    before = {file: file.lstat().st_mtime_ns for file in export.rglob("*")}
    assert reasons(build()) == {"unreadable": 2, "a DICOMDIR index": 1, "not an image": 1, "a second copy of a file": 1}
    assert before == {file: file.lstat().st_mtime_ns for file in export.rglob("*")}


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("a.dicom", {"Laterality": "R", "ViewCodeSequence": coded("R-10226"), "Modality": "RG"}),
        ("P_1_RIGHT_MLO.DCM", {"Modality": ..., "SOPClassUID": ...}),
        ("b", {"SeriesDescription": "R MLO", "PresentationIntentType": "FOR PROCESSING"}),
    ],
)
def test_side_and_view_from_elsewhere_and_the_study_as_exam(build, export, name, tags):
    view(export / name, "new", ..., ..., ..., StudyInstanceUID="1.9", **tags)
    assert build().rows.query("patient == 'new'")[["exam", "side", "view"]].to_numpy().tolist() == [["1.9", "R", "MLO"]]


def test_worker_processes_give_the_same_cohort(build, monkeypatch):
    alone = build().rows
    monkeypatch.setattr(parallel, "_ITEMS_WORTH_PROCESSES", 0)
    pd.testing.assert_frame_equal(build().rows, alone)


def test_class_folders_say_that_patients_are_unknown(tmp_path):
    for place in ("train/Benign", "train/Malignant", "test/Benign"):
        (tmp_path / "in" / place).mkdir(parents=True)
        Image.new("L", (8, 8)).save(tmp_path / "in" / place / "1.png")
    listing = mammolab.build_cohort(tmp_path / "in", out=tmp_path / "cohort.csv")
    assert list(listing.rows["split"] + " " + listing.rows["label"]) == [
        "test benign",
        "train benign",
        "train malignant",
    ]
    assert "patients are unknown" in listing.summary and listing.rows["patient"].is_unique


def test_patient_folders_are_not_classes(build):
    assert "label" not in build().rows


def test_the_command_reads_a_spreadsheet_and_keeps_an_edited_cohort(export, tmp_path):
    pd.DataFrame({"Acc": [55], "Dx": ["IDC"]}).to_excel(tmp_path / "o.xlsx", startrow=2, index=False)
    options = "--labels", "o.xlsx", "--column", "label=Dx", "--map", "IDC=malignant", "--out", "cohort.csv"
    assert "Labels: malignant 4" in command("cohort", "export", *options, cwd=tmp_path).stdout
    assert pd.read_csv(tmp_path / "cohort.csv")["path"][0] == "export/12/0055/LCC.dcm"
    assert all(one.path.exists() for one in read_cohort(tmp_path / "cohort.csv").inputs())
    assert len(pd.read_csv(tmp_path / "cohort-exclusions.csv")) == 8
    with pytest.raises(OutputError, match="--overwrite"):
        mammolab.build_cohort(export, out=tmp_path / "cohort.csv")
