"""Times how soon a key, and speech, stop the voice. The sound programs are stand-ins, with no sound card's delay."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "TESTS"))

from support.program import Program  # noqa: E402
from support.server import ScriptedServer  # noqa: E402
from support.terminal import Terminal  # noqa: E402
from support.voice import SoundPrograms, silence, tone, until  # noqa: E402

FRAME_SECONDS = 0.02
FRAME = tone(FRAME_SECONDS)


def stopping_time(terminal: Terminal, sound: SoundPrograms, by_speech: bool) -> float:
    """From the key, or from the first loud sample of a stream in real time, until the speaker's process is gone."""
    said = len(sound.said)
    terminal.send("hi\r")
    terminal.expect("(listening) > ")
    until(lambda: len(sound.said) > said)
    sound.microphone.write(silence(0.2))
    time.sleep(0.3)
    began, frames = time.monotonic(), 0
    if not by_speech:
        terminal.send(" ")
    while sound.is_speaking():
        if by_speech and time.monotonic() - began >= (frames + 1) * FRAME_SECONDS:
            sound.microphone.write(FRAME)
            frames += 1
        time.sleep(0.001)
    seconds = time.monotonic() - began
    sound.microphone.write(silence(1))
    terminal.expect("The voice stopped")
    time.sleep(0.3)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder, ScriptedServer(default="This goes slowly.") as server:
        program = Program(folder, server)
        sound = SoundPrograms(program)
        with sound.microphone, Terminal(program) as terminal:
            terminal.enter("/voice")
            terminal.expect("(listening) > ")
            for name in ("key", "speech"):
                times = [1000 * stopping_time(terminal, sound, name == "speech") for _ in range(runs)]
                print(f"{name}: median {statistics.median(times):.0f} ms, longest {max(times):.0f} ms, {runs} runs")
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
