"""From finished work to the base: the change, the review stack, verify and accept."""
