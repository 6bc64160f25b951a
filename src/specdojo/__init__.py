"""Run coding agents unattended, and resume them once their usage limits reset."""
