"""What memory says to the model. The fixed words come first, so that a run of questions shares its prefix."""

from agentic.model.labels import Labelling

MEMORY_LABELS = {
    "personal": "preference",
    "rule for answers": "preference",
    "project": "fact",
    "decision": "decision",
    "feedback": "steering",
}
WHAT_WAS_SAID = Labelling(
    "Label each thing that I said. Feedback is about the job that you are doing for me right now.",
    (
        ("hey im Tom", "personal"),
        ("make it a chart", "request"),
        ("nope those are my old photos", "feedback"),
        ("im 40 and i have two kids", "personal"),
        ("ok cool", "chatter"),
        ("you skipped a page", "feedback"),
        ("no emojis pls", "rule for answers"),
        ("where was i born", "request"),
        ("our server is in Oslo", "project"),
        ("paris and rome", "feedback"),
        ("i dont eat fish", "personal"),
        ("the sum is too low", "feedback"),
        ("we chose Redis", "decision"),
        ("i meant the blue one", "feedback"),
        ("never use jargon", "rule for answers"),
        ("the launch is on friday", "project"),
        ("its in the other tab", "feedback"),
        ("i need a list of them", "request"),
        ("oh and call me Jo", "personal"),
        ("without the header this time", "feedback"),
        ("orders over 50 ship free", "project"),
    ),
)
DOES_NOTE_LAST = Labelling(
    "Is each note clear by itself next month (clear), or does it point at something in today's chat (points)?",
    (
        ("my son is six", "clear"),
        ("no this is my lease", "points"),
        ("never use jargon", "clear"),
        ("i dont want it there", "points"),
        ("mine was bigger than those", "points"),
        ("oh and im Jo", "clear"),
        ("that one is our old logo", "points"),
        ("we chose Redis", "clear"),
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
