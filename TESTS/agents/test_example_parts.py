"""The parts of worked examples are data, which no checker of types or style reads."""

import ast
import re

from agentic.agents.aids.cues import cue_pattern
from agentic.agents.aids.example_parts import EXAMPLE_SUBJECTS

PARTS = [part for subject in EXAMPLE_SUBJECTS.values() for part in subject.parts]


def test_every_part_is_well_formed():
    assert len({part.name for part in PARTS}) == len(PARTS)
    for part in PARTS:
        assert ast.parse(part.code, feature_version=(3, 8)).body, part.name
        assert not any(re.fullmatch(cue_pattern(cue), "") for cue in part.cues), part.name


def test_code_that_follows_a_part_shows_its_sign():
    assert [part.name for part in PARTS if not re.search(part.sign, part.code.replace("boats", "own"))] == []
