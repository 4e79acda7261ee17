"""Running two functions on the same inputs, in another process."""
