"""`mammolab prepare` beside pydicom + OpenCV and dicomsdl, as whole commands on all cores.

Full-size files are made from the given mammograms. The peers decode, apply the VOI, resize and write a PNG.
mammolab also segments, crops, writes masks and a review page, and starts from an empty cache.

    python benchmarks/prepare.py DICOM... --peer-python PYTHON_WITH_THE_PEERS

The peers need: pydicom pylibjpeg[libjpeg,openjpeg] python-gdcm dicomsdl opencv-python-headless
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np

VARIANTS_OF_EACH = 4


def with_pydicom(path):
    import pydicom

    dataset = pydicom.dcmread(path)
    pixels = pydicom.pixels.apply_voi_lut(dataset.pixel_array, dataset)
    return pixels, dataset.PhotometricInterpretation


def with_dicomsdl(path):
    import dicomsdl

    dataset = dicomsdl.open(str(path))
    return dataset.pixelData(storedvalue=True), dataset.PhotometricInterpretation  # no VOI: its fastest


def convert(reader, shape, out, path):
    cv2.setNumThreads(1)
    pixels, photometric = globals()[reader](path)
    small = cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_AREA)
    small = cv2.normalize(small, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    cv2.imwrite(str(out / f"{path.stem}.png"), 255 - small if photometric == "MONOCHROME1" else small)


def peer(reader, size, folder, out):
    Path(out).mkdir()
    shape = [int(side) for side in size.split("x")]
    with ProcessPoolExecutor() as pool:
        list(pool.map(partial(convert, reader, shape, Path(out)), sorted(Path(folder).glob("*.dcm"))))


def write_files(sources, syntax, count, folder):
    import imagecodecs
    from pydicom import dcmread, encaps, uid

    from mammolab.imaging.codecs import decode

    folder.mkdir()
    contents = []
    for source in sources:
        dataset = dcmread(source)
        stored, bits = decode(dataset), dataset.BitsStored
        for trim in range(VARIANTS_OF_EACH):  # odd and even sizes
            pixels = np.ascontiguousarray(stored[trim:, trim:])
            if syntax == "JPEG 2000":
                dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
                frame = imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True, bitspersample=bits)
            else:
                dataset.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
                frame = imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=bits)
            dataset.Rows, dataset.Columns = pixels.shape
            dataset.PixelData = encaps.encapsulate([frame])
            dataset["PixelData"].VR = "OB"
            dataset.save_as(folder / "0.dcm", enforce_file_format=True)
            contents.append((folder / "0.dcm").read_bytes())
    for number in range(count):
        (folder / f"{number}.dcm").write_bytes(contents[number % len(contents)])
    (folder / "cohort.csv").write_text("path,patient\n" + "".join(f"{n}.dcm,{n}\n" for n in range(count)))


def seconds(*command, **environment):
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--size", default="227x227")
    options = parser.parse_args()
    print("| Format | mammolab | Second run | pydicom + OpenCV | dicomsdl + OpenCV |")
    for syntax in ("JPEG 2000", "JPEG lossless"):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "files")
            write_files(options.sources, syntax, options.files, folder)
            command = (
                "-m",
                "mammolab",
                "prepare",
                folder / "cohort.csv",
                "--size",
                options.size,
                "--out",
                f"{scratch}/out",
            )
            ours, again = (seconds(sys.executable, *command, MAMMOLAB_CACHE=f"{scratch}/cache") for _ in range(2))
            theirs = [
                seconds(options.peer_python, __file__, "--peer", reader, options.size, folder, f"{scratch}/{reader}")
                for reader in ("with_pydicom", "with_dicomsdl")
            ]
            cells = " | ".join(f"{one:.1f} s ({one / ours:.1f}x)" for one in theirs)
            print(f"| {syntax} | {ours:.1f} s | {again:.1f} s | {cells} |", flush=True)


if __name__ == "__main__":
    peer(*sys.argv[2:]) if sys.argv[1:2] == ["--peer"] else main()
