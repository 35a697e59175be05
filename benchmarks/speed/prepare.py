"""`mammolab prepare` from an empty cache, beside scripts that use all cores."""

from bench import beside
from dicoms import FORMATS, copies

_FILES = dict.fromkeys(FORMATS, 400) | {"JPEG 2000": 200, "RLE": 1000, "Uncompressed": 1000}


def rows(bench):
    for size, form in [*(("227x227", form) for form in FORMATS), *(("1152x896", form) for form in FORMATS[:2])]:
        folder = copies(bench, form, _FILES[form])
        bench.empty_the_cache()
        command = "prepare", folder / "cohort.csv", "--size", size, "--out", bench.new_folder()
        ours = bench.mammolab(*command).seconds
        theirs = {
            f"{reader} + OpenCV": bench.peer("plain_dicom.py", reader, size, folder, bench.new_folder()).seconds
            for reader in ("pydicom", "dicomsdl")
        }
        row = {"Size": size.replace("x", "×"), "Format": form, "Files": _FILES[form], "mammolab": f"{ours:.1f} s"}
        yield row | {name: beside(seconds, ours) for name, seconds in theirs.items()}
