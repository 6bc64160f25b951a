"""What the commands show: text for terminals, and the HTML report."""
