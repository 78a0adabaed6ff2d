"""/reflect: memory's health, what was left open, and the model's proposals."""

from collections.abc import Iterable, Sequence

from agentic.base.errors import ModelError, ModelUnavailable
from agentic.base.text import count_of, one_line
from agentic.memory.asking.model import MemoryModel
from agentic.memory.health import DUPLICATE_LIKENESS, Episode, alike_pairs, open_threads, stale_facts
from agentic.memory.links import live_pairs
from agentic.memory.manager import MemoryManager
from agentic.memory.reflection import Proposal, Reflection
from agentic.terminal.commands.table import CommandContext, command

MAX_REPORTED = 8  # lines under one heading
PROPOSAL_WORDING = {
    "insight": ("Insight: {text}", "Keep it in INSIGHTS.md?"),
    "merge": ("These two seem to say the same:", "Keep the second, and archive the first?"),
    "contradiction": ("These two seem to contradict each other:", "Mark them so? Both stay."),
}


def report_section(title: str, lines: Sequence[str]) -> str:
    more = [f"... and {len(lines) - MAX_REPORTED:,} more"] if len(lines) > MAX_REPORTED else []
    return "\n".join([f"{title}: {len(lines):,}", *(f"- {line}" for line in lines[:MAX_REPORTED]), *more])


def health_report(memory: MemoryManager) -> str:
    facts, links = memory.facts.live(), memory.facts.links.all()
    stale = stale_facts(facts, links, memory.config.memory_archive_threshold)
    duplicates = [pair for share, pair in alike_pairs(facts, 1000) if share >= DUPLICATE_LIKENESS]
    orphaned = [one_line(str(link), 200) for link, source, target in links if not (source and target)]

    def quoted(pairs: Iterable[Sequence[str]]) -> list[str]:
        return [" and ".join(f'"{one_line(text)}"' for text in pair) for pair in pairs]

    sections = {
        "Stale": [f"{one_line(text)} ({why})" for text, why in stale.items()],
        "Likely duplicates": quoted((a.text, b.text) for a, b in duplicates),
        "Orphaned links": orphaned + memory.facts.links.unreadable(),
        "Unsettled contradictions": quoted((a.text, b.text) for a, b in live_pairs(links, "contradicts")),
    }
    title = f"# Health of {count_of(len(facts), 'fact')} and {count_of(len(links), 'link')}"
    return "\n".join([title, *(report_section(name, lines) for name, lines in sections.items())])


def threads_report(episodes: Sequence[Episode], promised: Sequence[Episode]) -> str:
    threads = reversed(open_threads(episodes, promised))
    return report_section("# Open threads", [f"{one_line(e.asked)} ({why}; {e.source})" for e, why in threads])


def offer_proposal(chat: CommandContext, reflection: Reflection, proposal: Proposal) -> None:
    """One that nobody answers is neither applied nor rejected."""
    title, question = PROPOSAL_WORDING[proposal.kind]
    chat.show("\n".join([title.format(text=proposal.text), *(f"- {source}" for source in proposal.sources())]))
    answer = chat.agent.asker.confirm(question)
    if answer:
        reflection.accept(proposal)
        settle = " /link NEW replaces OLD settles it." if proposal.kind == "contradiction" else ""
        chat.show(f"Done.{settle}")
    elif answer is not None:
        reflection.reject(proposal)


@command("/reflect", "Memory")
def reflect_command(chat: CommandContext, argument: str) -> None:
    """Report memory's health and open threads, then have the model propose insights, merges and contradictions.

    Each proposal cites its sources, and you accept or reject it. A rejected one does not come back.
    """
    agent, reflection = chat.agent, Reflection(chat.agent.memory.facts, chat.agent.memory.finder)
    chat.show(health_report(agent.memory))
    episodes, offered = reflection.episodes(), 0
    promised: list[Episode] = []
    try:
        try:
            agent.transcript.rebase(agent.memory.history())
            model = MemoryModel(agent.transcript)
            insights, promised = reflection.read_episodes(model, episodes)
        finally:
            chat.show(threads_report(episodes, promised))
        for proposals in (insights, reflection.compare_facts(model)):
            for proposal in proposals:
                offer_proposal(chat, reflection, proposal)
                offered += 1
    except (ModelError, ModelUnavailable) as error:
        agent.bus.warn(f"Proposals need the model. {error}")
        return
    if not offered:
        chat.show("The model proposes nothing.")
