"""Speed: episodes a second beside Inspect AI, many rollouts at once, and every command."""
