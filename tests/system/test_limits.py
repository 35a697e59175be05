"""What is too large is refused by a process that has little memory and little time."""

import gzip
import os
import resource
import zipfile

import openpyxl
import pytest
from dicoms import write_dicom
from PIL import Image
from support import SEARCH, command

pytestmark = pytest.mark.slow


def refusal(*arguments, cwd):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (700 << 20, 700 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))

    done = command(*arguments, "--out", "out", cwd=cwd, preexec_fn=cap, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stderr


def huge_file(path):
    with path.open("wb") as file:
        file.truncate(3 * 10**9)


def packed_text(path):
    path.write_bytes(gzip.compress(b"0" * 10**7) * 300)


def many_rows(path):
    path.write_text("truth,score\n" + "0,1\n" * 6_000_000)


def many_cells(path):
    path.write_text("truth,score," + ",".join(map(str, range(10_000))) + "\n0,1" * 20_000)


def full_rows(path):
    path.write_text("truth,score" + ("," * 99 + "\n") * 1_100_000)


def packed_sheet(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("sheet1.xml", "w") as sheet,
    ):
        for _ in range(101):
            sheet.write(bytes(10**7))


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "truth", "stray"
    book.save(path)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t.csv", huge_file, "1,000,000,000 bytes"),
        ("t.csv.gz", packed_text, "1,000,000,000 bytes"),
        ("t.csv", many_rows, "5,000,000 rows"),
        ("t.csv", many_cells, "100,000,000 cells"),
        ("t.csv", full_rows, "100,000,000 cells"),
        ("t.xlsx", packed_sheet, "1,000,000,000 bytes"),
        ("t.xlsx", far_cell, "limit"),
    ],
)
def test_a_table(tmp_path, name, write, message):
    write(tmp_path / name)
    assert message in refusal("evaluate", name, cwd=tmp_path)


@pytest.mark.parametrize("name", ["large.png", "large.dcm"])
def test_an_image(tmp_path, name):
    Image.new("1", (12_000, 12_000)).save(tmp_path / "large.png")
    content = write_dicom(tmp_path / "large.dcm", Rows=30_000, Columns=30_000).read_bytes()
    with (tmp_path / "large.dcm").open("wb") as file:
        size = 2 * 30_000**2
        file.write(content[: content.index(b"\xe0\x7f\x10\0OW") + 8] + size.to_bytes(4, "little"))
        file.truncate(file.tell() + size)
    (tmp_path / "cohort.csv").write_text(f"path,patient\n{name},1\n")
    assert "the limit is 80,000,000" in refusal("prepare", "cohort.csv", cwd=tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [(["search.trials=1000000000"], "10000"), (["search.trials=10000", "split.runs=100"], "the limit is 200,000")],
)
def test_a_search(tmp_path, changes, message):
    (tmp_path / "study.toml").write_text(SEARCH)
    assert message in refusal("run", "study.toml", *(f"--set={one}" for one in changes), cwd=tmp_path)
