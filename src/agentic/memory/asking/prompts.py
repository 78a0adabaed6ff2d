"""What memory says to the model. The fixed words come first, so that a run of questions shares its prefix."""

from agentic.model.labels import Labelling

MEMORY_LABELS = {
    "request": "",
    "chatter": "",
    "personal": "preference",
    "rule for answers": "preference",
    "project": "fact",
    "decision": "decision",
}
WHAT_WAS_SAID = Labelling(
    "Label each thing that I said.",
    (
        ("hey im Tom", "personal"),
        ("make it a chart", "request"),
        ("im 40 and i have two kids", "personal"),
        ("ok cool", "chatter"),
        ("no emojis pls", "rule for answers"),
        ("where was i born", "request"),
        ("our server is in Oslo", "project"),
        ("no not that one", "chatter"),
        ("i dont eat fish", "personal"),
        ("rename them pls", "request"),
        ("we chose Redis", "decision"),
        ("hello again", "chatter"),
        ("never use jargon", "rule for answers"),
        ("the launch is on friday", "project"),
        ("i need a list of them", "request"),
        ("oh and call me Jo", "personal"),
        ("thanks a lot", "chatter"),
    ),
)
DOES_FACT_CHANGE = Labelling(
    "Does the second note give an extra detail (extra), or a changed value for the very same thing (changed)?",
    (
        ("The meeting is at 3 / The meeting is at 5", "changed"),
        ("My car is red / My car is a Fiat", "extra"),
        ("I play chess / I play golf too", "extra"),
        ("I work at Acme / I work at Bolt now", "changed"),
        ("Our dentist is Omar / Our dentist is on Hill Road", "extra"),
        ("Mi color es azul / Mi color es verde", "changed"),
        ("Room A has 20 seats / Room B has 30 seats", "extra"),
    ),
)
DOES_FACT_REPEAT = Labelling(
    "Do the two notes say the same (same), or not (other)?",
    (
        ("Bo is my dog / My dog is called Bo", "same"),
        ("The meeting is at 3 / The meeting is at 5", "other"),
        ("We ship on Fridays / Friday is shipping day", "same"),
        ("I like rain / I do not like rain", "other"),
    ),
)
MEMORY_REFLECT_PROMPT = """\
My recent messages, and the replies:
{episodes}
Reply as JSON. insights: up to 3 lessons or habits that will matter later, each with the numbers that it comes from. \
to_do: the numbers of the messages in which I say that something is still to be done. Either may be empty."""
MEMORY_SUMMARY_RULE = "in at most 60 words of plain text. Keep names, numbers and decisions."
MEMORY_SUMMARY_PROMPT = 'Summarise our conversation up to my message "{last}" ' + MEMORY_SUMMARY_RULE
MEMORY_PIECE_PROMPT = "{piece}\n\nSummarise the conversation above " + MEMORY_SUMMARY_RULE
