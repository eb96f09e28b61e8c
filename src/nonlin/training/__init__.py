"""One trial in, one outcome out. Start at `loop.train`; only `devices` works without PyTorch."""
