"""Stand-ins for the sound programs, and sound to feed them. They are all that is on the program's path."""

import math
import os
import struct
import time

STAND_INS = {
    "sox": "exec cat microphone",
    "whisper-cli": 'cp "$4" transcribed.wav; echo "$*" > options; cat words',
    # It never ends a sentence that holds "slowly".
    "espeak-ng": 'read -r line; echo $$ > pid; echo "$line" >> said; case "$line" in *slowly*) sleep 60;; esac',
}


def tone(seconds, level=6000):
    samples = [round(level * math.sin(number / 8)) for number in range(round(16_000 * seconds))]
    return struct.pack(f"<{len(samples)}h", *samples)


def silence(seconds):
    return tone(seconds, 0)


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class SoundPrograms:
    def __init__(self, program):
        self.folder = program.user / "sound"
        self.folder.mkdir()
        program.environment["PATH"] = str(self.folder)
        for name, script in STAND_INS.items():
            self.install(name, script)
        (program.home / "voice").mkdir(parents=True, exist_ok=True)
        (program.home / "voice" / "ggml-tiny.bin").touch()
        (self.folder / "said").touch()
        os.mkfifo(self.folder / "microphone")
        self.microphone = open(self.folder / "microphone", "r+b", buffering=0)  # noqa: SIM115
        self.will_hear("hello")

    def install(self, name, script):
        (self.folder / name).write_text(f"#!/bin/sh\nPATH={os.defpath}\ncd '{self.folder}'\n{script}\n")
        (self.folder / name).chmod(0o700)

    def will_hear(self, words):
        (self.folder / "words").write_text(f"\n {words}")

    def talk(self, words, seconds=0.8):
        self.will_hear(words)
        self.microphone.write(silence(0.1) + tone(seconds) + silence(0.9))

    def read(self, name):
        return (self.folder / name).read_text()

    @property
    def said(self):
        return self.read("said").splitlines()

    def is_speaking(self):
        try:
            os.kill(int(self.read("pid")), 0)
        except ProcessLookupError:
            return False
        return True
