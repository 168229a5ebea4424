"""The two papers beside the emulator: their tables and figures, and their formulas for a scenario."""
