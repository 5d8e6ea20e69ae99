"""`abreast.pymc.sample` beside nutpie and NumPyro."""
