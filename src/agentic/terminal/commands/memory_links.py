"""Commands that connect memories: links and topics."""

from agentic.base.errors import UsageError
from agentic.base.text import count_of, one_line
from agentic.memory.clusters import MAX_CLUSTERED, MemoryClusters
from agentic.memory.index import MemoryEntry
from agentic.memory.links import LINK_KINDS, Link, MemoryLinks, ResolvedLink, parse_link
from agentic.memory.manager import MemoryManager, checked_length
from agentic.terminal.commands.table import CommandContext, command

LINK_USAGE = f"Write /link WORDS KIND WORDS, where KIND is one of: {', '.join(LINK_KINDS)}."


def one_memory(links: MemoryLinks, words: str) -> MemoryEntry:
    found = links.find(words)
    if not found:
        raise UsageError(f"No fact holds {one_line(words)!r}.", f"/memory lists the facts. {LINK_USAGE}")
    if len(found) > 1:
        listed = "; ".join(f'"{one_line(entry.text, 60)}"' for entry in found[:5])
        raise UsageError(f"{len(found)} facts hold {one_line(words)!r}: {listed}.", "Give more of its words.")
    return found[0]


def describe_link(found: ResolvedLink) -> str:
    def end(entry: MemoryEntry | None, written: str) -> str:
        if not entry:
            return f"{written} (no such fact, or several)"
        return f"{entry.text} (archived)" if entry.kind == "archived" else entry.text

    return f"- {Link(end(found.source, found.link.source), found.link.kind, end(found.target, found.link.target))}"


def list_links(links: MemoryLinks, words: str) -> str:
    if words:
        entry = one_memory(links, words)
        mine = [found for found in links.all() if entry.text in (end.text for end in found[1:] if end)]
        return "\n".join(map(describe_link, mine)) or f'"{entry.text}" has no links.'
    unreadable = [f"- {line} (not a link: write A -> KIND -> B)" for line in links.unreadable()]
    return "\n".join([*map(describe_link, links.all()), *unreadable]) or f"There are no links yet. {LINK_USAGE}"


def make_link(memory: MemoryManager, link: Link) -> str:
    links = memory.facts.links
    source, target = one_memory(links, link.source), one_memory(links, link.target)
    if source.text == target.text:
        raise UsageError(f'Both ends are "{one_line(source.text)}".', "Name two different facts.")
    if source.kind == "archived":
        raise UsageError(f'"{one_line(source.text)}" is archived.', "/remember brings it back.")
    if link.kind == "replaces" and target.kind == "fact":
        memory.facts.replace(target, source)
    return f"Linked: {links.add(source, link.kind, target)}"


def remove_link(links: MemoryLinks, words: str) -> str:
    if not (link := parse_link(words)):
        raise UsageError("/link --remove needs a link.", LINK_USAGE)
    if not (matching := links.matching(link)):
        raise UsageError("There is no such link.", "/link lists them.")
    if len(matching) > 1:
        raise UsageError(f"{len(matching)} links match.", "Give more of the words; /link lists them.")
    links.rewrite({matching[0]: None})
    return f"Removed: {matching[0]}"


@command("/link [--remove] [A KIND B]", "Memory")
def link_command(chat: CommandContext, argument: str) -> None:
    """Link two facts, each named by a few of its words, or show the links of one fact or of all.

    KIND is develops, depends on, replaces or contradicts. `A replaces B` archives B.
    If a fact's own words hold a KIND, put arrows around the one that you mean: A -> KIND -> B.
    """
    memory, (first, _, rest) = chat.agent.memory, argument.partition(" ")
    links = memory.facts.links
    if argument:
        checked_length(argument)
    memory.facts.live()  # takes in the user's edits
    if first == "--remove":
        chat.show(remove_link(links, rest))
    elif (link := parse_link(argument)) and not links.holds(argument):
        chat.show(make_link(memory, link))
    else:
        chat.show(list_links(links, argument))


@command("/clusters", "Memory")
def clusters_command(chat: CommandContext, argument: str) -> None:
    """Group this project's facts by topic, show the groups, and on your yes put each under a heading in MEMORY.md.

    A search for a heading finds its facts. What is under a heading of your own stays there.
    """
    clusters = MemoryClusters(chat.agent.memory.facts, chat.agent.memory.finder)
    topics, loose = clusters.propose()
    count = len(loose) + sum(len(topic.facts) for topic in topics)
    if not topics:
        chat.show(f"There is nothing to group: no two of {count_of(count, 'fact')} share a topic.")
        return
    lines = [f"(Only the newest {MAX_CLUSTERED} facts are grouped.)"] if count == MAX_CLUSTERED else []
    for name, facts in [*topics, ("In no group", loose)] if loose else topics:
        lines += [f"# {name}", *(f"- {one_line(fact.text, 160)}" for fact in facts)]
    chat.show("\n".join(lines))
    if all(fact.notes.get("topic") == topic.name for topic in topics for fact in topic.facts):
        chat.show("They are filed so already.")
    elif chat.agent.asker.confirm(f"File them under {count_of(len(topics), 'topic')}?"):
        clusters.apply(topics)
        chat.show("Filed. /edit memory renames a topic or moves a fact.")
    else:
        chat.show("Nothing was changed.")
