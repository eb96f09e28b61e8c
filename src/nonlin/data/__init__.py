"""Classification data: named sets, image folders and arrays, all in one form."""

from nonlin.data.dataset import Dataset, Split
from nonlin.data.loading import load_data
from nonlin.data.named import NAMES

__all__ = ["NAMES", "Dataset", "Split", "load_data"]
