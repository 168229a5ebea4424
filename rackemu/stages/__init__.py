"""A recorded stage: its tasks and slots, the remedies for what held it up, and their emulation."""
