"""A debate: each speaker answers alone, then again after reading the others, and the session's model judges."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

from agentic.agents.reasoning import DEPTHS
from agentic.agents.turn import TurnWork
from agentic.agents.work import Conclusion
from agentic.app.acting import instructions_of
from agentic.app.agent import Agent
from agentic.app.own_agents import AgentFolder, OwnAgent
from agentic.base.errors import ModelError, UsageError
from agentic.base.events import EventBus
from agentic.base.text import head_and_tail, one_line
from agentic.features.team.prompts import (
    DEBATE_OPENING,
    DEBATE_REBUTTAL,
    DEBATE_STANCES,
    DEBATE_VERDICT,
    DO_ANSWERS_AGREE,
)
from agentic.features.team.slots import SpareSlots
from agentic.model.backend import Backend, Sampling
from agentic.model.dialogue import Dialogue
from agentic.model.reply import Reply

MAX_DEBATERS = 6
DEBATE_REPLY_TOKENS = 250
DEBATE_TEMPERATURE = 0.7  # or speakers who share a model say the same
COMPARED_ANSWER_CHARS = 340


def choose_speakers(text: str, folder: AgentFolder, models: Callable[[], list[str]]) -> tuple[list[OwnAgent], str]:
    """Those named before the question; else the user's agents; else two stances. Also returns the question."""
    speakers: dict[str, OwnAgent] = {}
    while found := re.match(r"@(\S+?)[:,]?(?:\s+|\Z)", text):
        name = found[1]
        if name.lower() in folder.files():
            speakers[name.lower()] = folder.named(name.lower())
        elif {name, f"{name}:latest"}.intersection(models()):
            speakers[name] = OwnAgent(name, "", model=name)
        else:
            remedy = "/agents and /model list them. An @file goes after the question's first word."
            raise UsageError(f"{one_line(name, 60)} is neither an agent nor an installed model.", remedy)
        text = text[found.end() :]
    if not text.strip():
        raise UsageError("/debate needs a question.", "For example: /debate SQLite or Postgres for this project?")
    chosen = list(speakers.values()) or folder.usable()
    if len(chosen) > MAX_DEBATERS:
        cause = f"That makes {len(chosen)} speakers, and a debate takes {MAX_DEBATERS} at most."
        raise UsageError(cause, "Name those that you want: /debate @NAME @NAME QUESTION")
    stances = [OwnAgent(*stance) for stance in DEBATE_STANCES.items() if all(one.name != stance[0] for one in chosen)]
    return [*chosen, *stances[len(chosen) - 2 :]] if len(chosen) < 2 else chosen, text


class Debater(NamedTuple):
    agent: OwnAgent
    dialogue: Dialogue  # a fork of its own

    def reply(self, bus: EventBus, cancel: threading.Event | None = None) -> Reply:
        think = DEPTHS.get(self.agent.think, DEPTHS["standard"]).think
        self.dialogue.transcript.bus = bus
        sampling = Sampling(DEBATE_REPLY_TOKENS, DEBATE_TEMPERATURE, think=think)
        return self.dialogue.transcript.reply(sampling, "declared", quiet=True, cancel=cancel)


def hold_debate(agent: Agent, speakers: list[OwnAgent], question: str, attached: str, images: tuple[str, ...]) -> None:
    def debate(work: TurnWork) -> Conclusion:
        work.turn.route = "debate"
        is_recorded = agent.options.record or agent.options.replay  # which needs its requests in one order
        slots = 1 if is_recorded else agent.config.slots or agent.backend.info.slots
        return Debate(work.dialogue, agent.connect_model, slots, agent.bus).hold(speakers, question, attached)

    agent.other_turn(question, debate, images)


class Debate:
    """No code runs. The transcript keeps the question and the conclusion, and none of the speeches."""

    def __init__(self, dialogue: Dialogue, connect: Callable[[str], Backend], slots: int, bus: EventBus) -> None:
        self._dialogue, self._connect, self._slots, self._bus = dialogue, connect, slots, bus

    def hold(self, agents: list[OwnAgent], question: str, attached: str) -> Conclusion:
        speakers = [self._seat(agent, question, attached) for agent in agents]
        judge = Debater(OwnAgent("judge", ""), self._dialogue.fork(self._bus))
        self._dialogue.say(question)
        first = dict(self._round(speakers, "answers"))
        if len(speakers := [speaker for speaker in speakers if speaker.agent.name in first]) < 2:
            reason = "Fewer than two speakers answered, so there was no debate."
            return Conclusion("failed", reason, reason=reason)
        for agent, dialogue in speakers:
            others = {name: words for name, words in first.items() if name != agent.name}
            dialogue.say(DEBATE_REBUTTAL.format(answers=self._listed(others, dialogue)))
        final = first | dict(self._round(speakers, "has read the others"))
        answers = self._listed(final, judge.dialogue)
        judge.dialogue.say(attached, DEBATE_VERDICT.format(question=question, answers=answers))
        self._bus.emit("phase", name="The judge concludes", text="")
        verdict = judge.dialogue.transcript.reply(Sampling(DEBATE_REPLY_TOKENS, 0), "declared")
        words = verdict.prose or verdict.said
        return Conclusion("done", "\n".join([words, *self._dissent(judge.dialogue, words, final)]))

    def _seat(self, agent: OwnAgent, question: str, attached: str) -> Debater:
        dialogue = self._dialogue.fork(self._bus)
        if agent.model:
            dialogue.transcript.backend = self._connect(agent.model)
        instructions = instructions_of(agent, dialogue.transcript) if agent.instructions else ""
        dialogue.say(attached, instructions, DEBATE_OPENING.format(question=question))
        return Debater(agent, dialogue)

    def _round(self, speakers: list[Debater], heading: str) -> Iterator[tuple[str, str]]:
        with contextlib.closing(SpareSlots(self._slots)) as spare:
            drafts = {one.agent.name: spare.start(one.reply) for one in speakers[1:] if spare.count}
            for speaker in speakers:
                name = speaker.agent.name
                try:
                    reply = (drafts[name].wait(self._bus) if name in drafts else None) or speaker.reply(self._bus)
                except ModelError as error:
                    self._bus.warn(f"@{name} gave no answer. {error.cause}")
                    continue
                words = reply.prose or reply.said
                self._bus.emit("phase", name=f"@{name} {heading}", text=f"{words}..." if reply.cut_off else words)
                yield name, words

    @staticmethod
    def _listed(answers: dict[str, str], reader: Dialogue) -> str:
        share = reader.transcript.chars(reader.transcript.window // 2) // len(answers)
        return "\n\n".join(f"{name}: {head_and_tail(words, share)}" for name, words in answers.items())

    def _dissent(self, judge: Dialogue, verdict: str, final: dict[str, str]) -> Iterator[str]:
        """In the speaker's own words. Whoever is not found to agree is quoted."""
        agreeing = []
        for name, words in final.items():
            pair = " / ".join(one_line(text, COMPARED_ANSWER_CHARS) for text in (verdict, words))
            label = judge.label(DO_ANSWERS_AGREE, pair)
            if label == "same":
                agreeing.append(f"@{name}")
            else:
                yield f"\n{'Dissent' if label else 'Possible dissent'} from @{name}: {words}"
        if agreeing:
            yield f"\nThe judge finds no dissent from {', '.join(agreeing)}."
