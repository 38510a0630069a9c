"""Questions about a number: what looks wrong, why another differs, which model is better, and how well calibrated."""
