"""Text for people: made safe to print, and put into words."""
