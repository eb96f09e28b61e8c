"""Images, tables and photos as a `Dataset`, and text as a `Corpus`."""

from nonlin.data.corpus import Corpus
from nonlin.data.dataset import Dataset, Split
from nonlin.data.loading import encode_rows, load_data
from nonlin.data.named import NAMES

__all__ = ["NAMES", "Corpus", "Dataset", "Split", "encode_rows", "load_data"]
