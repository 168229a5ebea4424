"""From a trace to a comparison of schemes, and recording a trace."""
