"""What the methods of `Project` do, where that is more than one decision."""
