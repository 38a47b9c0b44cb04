"""One file for each measurement that a worker can make."""
