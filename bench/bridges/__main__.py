"""Times Abreast inside PyTorch, JAX and a C program, beside the same work without it."""

import argparse
import importlib

PARTS = {"torch": "in_torch", "jax": "in_jax", "export": "in_c"}


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench bridges", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--series", type=int, default=4096)
    options = parser.parse_args()
    print("| Where | What | Microseconds |\n|---|---|---:|")
    for part in options.parts or PARTS:
        module = importlib.import_module(f"bench.bridges.{PARTS[part]}")
        for what, seconds in module.figures(options.device, options.series):
            print(f"| {part} | {what} | {seconds * 1e6:,.2f} |", flush=True)


if __name__ == "__main__":
    main()
