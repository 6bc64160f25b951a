"""One task's runs, from its claim until its agent has finished."""
