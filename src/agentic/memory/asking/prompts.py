"""What memory says to the model. The fixed words come first, so that a run of questions shares its prefix."""

from agentic.model.labels import Labelling

MEMORY_LABELS = {"personal": "preference", "style": "preference", "fact": "fact", "decision": "decision"}
STEERING_LABEL = "correction"
WHAT_WAS_SAID = Labelling(
    "Label each thing that I said.",
    (
        ("hey im Tom", "personal"),
        ("make it a chart", "request"),
        ("our server is in Oslo", "fact"),
        ("no thats my lease", "correction"),
        ("im 40 and i have two kids", "personal"),
        ("paris and rome", "chatter"),
        ("btw the landlord is Mrs Ito", "fact"),
        ("no emojis pls", "style"),
        ("you skipped a page", "correction"),
        ("we chose Redis", "decision"),
        ("where was i born", "request"),
        ("orders over 50 ship free", "fact"),
        ("its in the other tab", "correction"),
        ("i dont eat fish", "personal"),
        ("ok cool", "chatter"),
        ("la tienda cierra los lunes", "fact"),
        ("i dont want it there", "correction"),
        ("never use jargon", "style"),
        ("just the big ones", "request"),
        ("the launch is on friday", "fact"),
        ("my sum came out lower", "correction"),
        ("oh and call me Jo", "personal"),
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
