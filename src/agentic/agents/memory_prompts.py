"""What memory says to the model. The fixed words come first, so that a run of questions shares its prefix."""

MEMORY_LABELS = {
    "request": "",
    "chat": "",
    "personal": "preference",
    "how to answer": "preference",
    "project": "fact",
    "decision": "decision",
}
# Told only what the labels mean, a 3B model gives every text the same one. It needs the examples.
MEMORY_LABEL_PROMPT = """\
Label each part of a message, as in:
{{"hey im Tom":"personal","make it a chart":"request","i have two kids":"personal","ok cool":"chat",\
"no emojis pls":"how to answer","where was i born":"request",\
"our server is in Oslo":"project","we chose Redis":"decision"}}
Message: {said}"""
MEMORY_RELATIONS = ("adds", "repeats", "replaces")
MEMORY_REPLACE_PROMPT = """\
Does B replace A?
A: The meeting is at 3. B: The meeting is at 5. {{"A":"time","B":"time","so":"replaces"}}
A: My car is red. B: My car is a Fiat. {{"A":"colour","B":"make","so":"adds"}}
A: I play chess. B: I play golf too. {{"A":"hobby","B":"another hobby","so":"adds"}}
A: Bo is my dog. B: My dog is called Bo. {{"A":"dog","B":"same dog","so":"repeats"}}
A: I work at Acme. B: I work at Bolt now. {{"A":"employer","B":"employer","so":"replaces"}}
A: {old} B: {new}"""
MEMORY_REFLECT_PROMPT = """\
My recent messages, and the replies:
{episodes}
Reply as JSON. insights: up to 3 lessons or habits that will matter later, each with the numbers that it comes from. \
to_do: the numbers of the messages in which I say that something is still to be done. Either may be empty."""
MEMORY_SUMMARY_RULE = "in at most 60 words of plain text. Keep names, numbers and decisions."
MEMORY_SUMMARY_PROMPT = 'Summarise our conversation up to my message "{last}" ' + MEMORY_SUMMARY_RULE
MEMORY_PIECE_PROMPT = "{piece}\n\nSummarise the conversation above " + MEMORY_SUMMARY_RULE
