"""Exact best subset: heuristics for a good answer at once, and tree searches for the proof."""
