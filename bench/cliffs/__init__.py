"""Hunts for cliffs: sizes and spellings at which a program is much slower than its neighbours, or than it could be."""
