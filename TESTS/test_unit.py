"""Run the half of the tests that imports the source."""

if __name__ == "__main__":
    from run import INTEGRATION, main

    raise SystemExit(main("--slow", *(f"--ignore={folder}" for folder in INTEGRATION)))
