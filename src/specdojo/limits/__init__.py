"""From a run's final error to its kind and reset time. Pure: no I/O, no clock."""
