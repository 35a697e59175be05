"""The DICOM folders that are timed."""

import io
import os
from concurrent.futures import ThreadPoolExecutor

import cv2
import imagecodecs
import numpy as np
import pandas as pd
from pydicom import dcmread, encaps, uid

import mammolab
from mammolab.imaging.codecs import decode

DIGITAL = "dicom/digital-jpeg-lossless-voi-lut.dcm"
LABELS = ("negative", "recalled-benign", "malignant")
ENCODERS = {
    "JPEG 2000": (
        uid.JPEG2000Lossless,
        lambda pixels: imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True, bitspersample=12),
    ),
    "JPEG lossless": (
        uid.JPEGLosslessSV1,
        lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=12),
    ),
    "JPEG-LS": (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "12-bit JPEG": (uid.JPEGExtended12Bit, lambda pixels: imagecodecs.jpeg8_encode(pixels, 95, bitspersample=12)),
}
FORMATS = [*ENCODERS, "RLE", "Uncompressed"]


def encoded(dataset, pixels, form):
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    del dataset.PixelData
    dataset.set_pixel_data(pixels, dataset.PhotometricInterpretation, 12, generate_instance_uid=False)
    if form == "RLE":
        dataset.compress(uid.RLELossless)
    elif form in ENCODERS:
        dataset.file_meta.TransferSyntaxUID, encode = ENCODERS[form]
        dataset.PixelData = encaps.encapsulate([encode(pixels)])
        dataset["PixelData"].VR = "OB"
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


def copies(bench, form, count):
    """The digital mammogram in four sizes, odd and even, under many names."""

    def write(folder):
        stored = decode(dcmread(bench.data / DIGITAL))
        for number in range(count):
            if number < 4:
                pixels = np.ascontiguousarray(stored[number:, number:])
                (folder / f"{number}.dcm").write_bytes(encoded(dcmread(bench.data / DIGITAL), pixels, form))
            else:
                os.link(folder / f"{number % 4}.dcm", folder / f"{number}.dcm")
        (folder / "cohort.csv").write_text("path,patient\n" + "".join(f"{n}.dcm,{n}\n" for n in range(count)))

    return bench.input(f"copies {form} {count}", write)


def enlarged_films(bench, form, count=160):
    """One film a training patient, at a digital mammogram's size, with grain and blank air. Also outcomes.csv."""
    rows = pd.read_csv(bench.data / "cbis-mass/images.csv").query("split == 'train'").drop_duplicates("patient")
    rows = rows.sample(count, random_state=0).reset_index()

    def write_film(row, folder):
        dataset = dcmread(bench.data / DIGITAL)
        film, size = mammolab.read_image(bench.data / "cbis-mass" / row.path), (dataset.Columns, dataset.Rows)
        grain = 8 * np.random.default_rng(row.Index).standard_normal(size[::-1], np.float32)
        breast = cv2.resize(mammolab.segment_breast(film).view(np.uint8), size)
        pixels = ((cv2.resize(4095 * film, size) + grain).clip(1, 4095) * breast).astype(np.uint16)
        for keyword in ("VOILUTSequence", "PixelPaddingValue", "PixelPaddingRangeLimit", "ViewCodeSequence"):
            dataset.pop(keyword, None)
        dataset.update({"WindowCenter": 2048, "WindowWidth": 4096, "VOILUTFunction": "LINEAR"})
        dataset.update({"PhotometricInterpretation": "MONOCHROME2", "PresentationLUTShape": "IDENTITY"})
        dataset.update({"PatientID": row.patient, "ImageLaterality": row.side, "ViewPosition": row.view})
        (folder / "dicom" / f"{row.patient}.dcm").write_bytes(encoded(dataset, pixels, form))

    def write(folder):
        (folder / "dicom").mkdir()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda row: write_film(row, folder), rows.itertuples()))
        split = np.resize(["train"] * 6 + ["validation", "test"], count)
        rows[["patient", "label"]].assign(split=split).to_csv(folder / "outcomes.csv", index=False)

    return bench.input(f"films {form} {count}", write)


def screening_export(bench, count):
    """Four views a woman, each with the digital mammogram's whole header and a small image of its own."""

    def write(folder):
        dataset, random = dcmread(bench.data / DIGITAL), np.random.default_rng(0)
        small = cv2.resize(decode(dataset), (100, 128), interpolation=cv2.INTER_NEAREST)
        is_breast = small != np.bincount(small.ravel()).argmax()
        dataset.pop("ViewCodeSequence", None)
        dataset.update({"PatientID": "PATIENT#", "AccessionNumber": "EXAMNUM#"})
        templates = {}
        for side, view in (("L", "CC"), ("L", "MLO"), ("R", "CC"), ("R", "MLO")):
            dataset.update({"ImageLaterality": side, "ViewPosition": view})
            templates[side + view] = encoded(dataset, small, "Uncompressed")
        level = np.median(small[is_breast])
        for patient in (patients := [f"{number:08}" for number in range(count // 4)]):
            (folder / "dicom" / patient).mkdir(parents=True)
            for name, template in templates.items():
                pixels = np.where(is_breast, random.normal(level, 60, small.shape), small).astype(np.uint16)
                content = template.replace(b"PATIENT#", patient.encode()).replace(b"EXAMNUM#", patient.encode())
                content = content.replace(small.tobytes(), pixels.tobytes())
                (folder / "dicom" / patient / f"{name}.dcm").write_bytes(content)
        outcomes = {"patient": patients, "label": np.resize(LABELS, len(patients))}
        outcomes["density"] = random.choice(list("abcd"), len(patients))
        pd.DataFrame(outcomes).to_csv(folder / "outcomes.csv", index=False)

    return bench.input(f"export {count}", write)
