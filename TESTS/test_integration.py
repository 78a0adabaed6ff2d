"""Run the half of the tests that starts the real script."""

if __name__ == "__main__":
    from run import INTEGRATION, main

    raise SystemExit(main(*INTEGRATION))
