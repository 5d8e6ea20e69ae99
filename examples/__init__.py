"""Programs that show Abreast at work. The benchmarks import the Python ones."""
