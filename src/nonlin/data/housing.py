"""California housing, with the features and units that scikit-learn gives it."""

import hashlib
import io
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd

from nonlin.data import official
from nonlin.data.dataset import Array
from nonlin.data.draft import Draft, Selection
from nonlin.data.features import with_inputs_from
from nonlin.data.splits import split_in_order


def read_rows(path: Path) -> Array | None:
    """Return the table from the official archive or a copy of it, or None if it is another."""
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() == official.HOUSING_SHA256:
        with tarfile.open(path) as archive:
            member = archive.extractfile("CaliforniaHousing/cal_housing.data")
            return np.loadtxt(member, delimiter=",") if member else None
    try:
        table = pd.read_csv(io.BytesIO(content), header=None, dtype=float)
    except ValueError:
        return None
    whole = np.rint(table.to_numpy() * 1e4)
    return whole / 1e4 if _checksum(whole) == official.HOUSING_NUMBERS_SHA256 else None


def housing_draft(rows: Array) -> Draft:
    longitude, latitude, age, rooms, bedrooms, people, homes, income, value = rows.T
    features = {
        "MedInc": income,
        "HouseAge": age,
        "AveRooms": rooms / homes,
        "AveBedrms": bedrooms / homes,
        "Population": people,
        "AveOccup": people / homes,
        "Latitude": latitude,
        "Longitude": longitude,
    }
    everything = Selection.whole(np.arange(len(rows)), value[:, None] / 1e5)
    parts, held_out = split_in_order(everything, np.random.default_rng(0).permutation(len(rows)))
    return with_inputs_from(
        Draft("housing", (), parts, held_out, task="regression"), pd.DataFrame(features)
    )


def _checksum(numbers: Array) -> str:
    return hashlib.sha256(numbers.astype("<f8").tobytes()).hexdigest()
