"""Small simulated libraries, and files as instruments write them."""

import struct

import numpy as np
import pandas as pd
from PIL import Image

NM = np.arange(1400, 2401, 20)
BANDS = [str(nm) for nm in NM]
#: The only place in a spectrum where carbon shows.
CARBON_NM = 1720
SOC = {"target": "soc", "unit": "percent"}


def bump(wavelengths, centre, width):
    return np.exp(-(((wavelengths - centre) / width) ** 2) / 2)


def library(count=60, seed=0, wavelengths=NM, rain=0.0, hidden=0.0):
    """Samples whose ln(1 + SOC) is a spectral part, plus multiples of two that spectra lack.

    The frame's ``attrs["hidden"]`` is the part that no column shows.
    """
    random = np.random.default_rng(seed)
    seen, wet, unseen, water, clay, lon, lat = random.random((7, count))
    absorbance = (
        0.4
        + np.outer(0.1 * seen, bump(wavelengths, CARBON_NM, 30))
        + np.outer(0.05 + 0.05 * water, bump(wavelengths, 1920, 40))
        + np.outer(0.04 + 0.04 * clay, bump(wavelengths, 2205, 30))
        + random.normal(0, 0.0005, (count, len(wavelengths)))
    )
    logarithm = 0.3 + seen + rain * wet + hidden * unseen + random.normal(0, 0.03, count)
    columns = {
        "sample_id": [f"S{number}" for number in range(count)],
        "lon": (15 + lon / 30).round(6),
        "lat": (45.12 + lat / 40).round(6),
        "soc": np.expm1(logarithm).round(3),
        "rain": (300 + 500 * wet).round(),
        "land": np.where(lon > 0.5, "Forêt", "Crop"),
    }
    bands = pd.DataFrame((10**-absorbance).round(5), columns=[f"{nm:g}" for nm in wavelengths])
    frame = pd.DataFrame(columns).join(bands)
    frame.attrs["hidden"] = tuple(unseen)
    return frame


def with_photos(frame, folder):
    """Save the library with photos whose darkness shows its hidden part, and nothing else."""
    random = np.random.default_rng(1)
    for name, hidden in zip(frame["sample_id"], frame.attrs["hidden"], strict=True):
        pixels = random.normal(np.array([190, 160, 130]) - 90 * hidden, 9, (16, 16, 3))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{name}.png")
    return saved(frame.assign(photo=frame["sample_id"] + ".png"), folder)


def saved(frame, folder, name="scans.csv", **options):
    frame.to_csv(folder / name, index=False, **options)
    return folder / name


def asd_bytes(
    target, reference, first=350.0, step=1.0, description=b"", dtype="<f8", splices=(0, 0)
):
    header = bytearray(484)
    header[:3] = b"as8"
    struct.pack_into("<ffB", header, 191, first, step, {"<f4": 0, "<f8": 2}[dtype])
    struct.pack_into("<H", header, 204, len(target))
    struct.pack_into("<ff", header, 444, *splices)
    between = bytes(18) + struct.pack("<H", len(description)) + description
    counts = [np.asarray(values, dtype).tobytes() for values in (target, reference)]
    return bytes(header) + counts[0] + between + counts[1]


def opus_parameters(**given):
    block = b""
    for key, value in given.items():
        kind = [int, float, str].index(type(value))
        packed = struct.pack(["<i", "<d", "32s"][kind], value.encode() if kind == 2 else value)
        block += struct.pack("<4shh", key.encode(), kind, len(packed) // 2) + packed
    return block + b"END\0" + bytes(4)


def opus_spectrum(kind, wavenumbers, values):
    """The blocks for some values and for their axis, each with its type."""
    values, (first, last) = np.asarray(values, "<f4"), map(float, wavenumbers[[0, -1]])
    axis = {"NPT": len(values), "FXV": first, "LXV": last, "DXU": "WN"}
    scale = {"DPF": 1, "CSF": 1.0, "MNY": float(values.min()), "MXY": float(values.max())}
    return [(kind, values.tobytes()), (kind + 0x10, opus_parameters(**axis, **scale))]


def opus_file(blocks):
    """A header, a directory, and the blocks."""
    directory, at = struct.pack("<3I", 0x3400, 120, 24), 504
    for kind, block in blocks:
        directory += struct.pack("<3I", kind, len(block) // 4, at)
        at += len(block)
    header = b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622.0, 24, 40, len(blocks) + 1)
    return header + directory.ljust(480, b"\0") + b"".join(block for _, block in blocks)


def opus_bytes(wavenumbers, values, holds="a", name=""):
    """A file of one spectrum and the sample's name."""
    kind = {"a": 0x100F, "r": 0x300F, "sm": 0x0407}[holds]
    return opus_file([*opus_spectrum(kind, wavenumbers, values), (0xA0, opus_parameters(SNM=name))])
