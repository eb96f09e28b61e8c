"""Reference material for any activation: charts, stand-alone code, pages and the gallery."""
