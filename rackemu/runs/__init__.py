"""Trials, their statistics, results and saved runs."""
