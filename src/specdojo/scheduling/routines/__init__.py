"""Work that a scheduler's ticks set off."""
