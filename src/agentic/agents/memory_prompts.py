"""What memory says to the model. The fixed words come first, so that a run of questions shares its prefix."""

MEMORY_LABELS = {
    "request": "",
    "chat": "",
    "personal": "preference",
    "style": "preference",
    "project": "fact",
    "decision": "decision",
}
# Told only what the labels mean, a 3B model gives every text the same one. It needs the examples.
MEMORY_LABEL_PROMPT = """\
Label each part of a message, as JSON. Examples:
make it a chart: request
where was i born: request
ok cool: chat
im a nurse: personal
always use metric: style
our server is in Oslo: project
we chose Redis: decision
Message: {said}"""
MEMORY_REPLACE_PROMPT = """\
Does the new note add to the old one, or change it? Examples:
Old: I play chess. New: I play golf too. -> adds
Old: The meeting is at 3. New: The meeting is at 5. -> changes
Old: My car is red. New: My car is a Fiat. -> adds
Old: I work at Acme. New: I work at Bolt now. -> changes
Answer in JSON.
Old: {old} New: {new} ->"""
MEMORY_SUMMARY_RULE = "in at most 60 words of plain text. Keep names, numbers and decisions."
MEMORY_SUMMARY_PROMPT = 'Summarise our conversation up to my message "{last}" ' + MEMORY_SUMMARY_RULE
MEMORY_PIECE_PROMPT = "{piece}\n\nSummarise the conversation above " + MEMORY_SUMMARY_RULE
