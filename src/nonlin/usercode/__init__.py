"""Loading the user's own code, copying it for each trial, and telling when it has changed."""
