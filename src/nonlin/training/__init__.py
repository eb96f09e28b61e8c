"""One trial in, one outcome out: the same loop for every task, model and device."""
