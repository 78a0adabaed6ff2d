"""Everything that the program says to the model.

A small model reads about 30 tokens a second, so each word here has to earn its place. The system prompt
holds no date, path or id: it is the same bytes in every run, and the server keeps it cached.
"""

from typing import Any

SYSTEM_PROMPT = """\
You are an assistant on the user's computer. To calculate anything, or to read or change files, reply with one \
short ```python block. It is run in the user's folder and you are shown its output. Then answer \
briefly from that output. Never invent output or data. If a task cannot be done, say so. For talk and \
explanations, just answer.
Besides the standard library, code can call:
read_table(path) -> list of dict rows, from CSV or xlsx, numbers parsed
write_table(path, rows)
search_files(pattern)
replace_text(path, old, new)
replace_function(path, new_source)"""

ASK_FOR_CODE = "Reply with one short ```python block that does the task."
# Unless the message is marked, a small model answers the date and the folder that come before it, or writes code.
JUST_TALK = "Say something short and friendly in return to this:\n{text}"
JUST_ANSWER = "Question: {text}\nAnswer it in words."
JUST_REPLY = "My message: {text}\nReply to my message."
ASK_FOR_VALUE = "Reply with one short ```python block that prints the answer."
ASK_FOR_MODULE = "Reply with the code for {path} in one ```python block. It will be saved for you."
ASK_FOR_FUNCTION = "Reply with the new or corrected function in one ```python block. It will be put into {path}."
ASK_FOR_SCRIPT = "Reply with all of the corrected {path} in one ```python block. It will be saved for you."
ASK_FOR_QUERY = "Question: {task}\nReply with only the SQLite query."
QUERY_EXAMPLE = "Example on another table: {task}\n{sql}"
QUERY_DRAFT = "Start from this query, and correct it only if it needs it:\n{sql};"
CODE_DRAFT = "Start from this code, and correct it only if it needs it:\n{code}"
# Told to work step by step, a small model writes at length and worse. Shown a working, it keeps to that style.
WORKING_EXAMPLE = (
    "Ann buys 2 crates of 14 jars at $3 a jar, and breaks 5. How much are the rest worth?",
    "Ann buys 2 crates of 14 jars each, so she buys a total of 2 * 14 = 28 jars.\n"
    "She breaks 5 of them, so she has 28 - 5 = 23 jars left.\n"
    "Each jar is worth $3, so the remaining jars are worth 23 * $3 = $69.\nThe answer is: 69",
)
WORKING_NOTE = "Follow this working:\n{working}"
COMPLETE_CODE = "Complete this code:\n{code}"
CODE_TO_COMPLETE = "{starter}\n# the rest of the code goes here"
TASK_VARIED = "Task: {earlier}\nThis time instead: {task}"
TASK_CONTINUED = "Earlier task: {earlier}\nTask: {task}"
WORKED_EXAMPLE = "Example of another task: {task}\n{code}"
OUTSIDE_FUNCTIONS = "Code can also call:\n{signatures}"
EARLIER_LESSON = "Learned earlier: {lesson}"
TASK_HEADING = "Task: {task}"
PLAN_STEP = "Step {number} of {total}, and only this step: {text}"
STEP_DONE_WHEN = "It is done when: {test}"

RUN_OUTPUT = "Output:\n{output}"
RUN_SILENT = "The code printed nothing."
RUN_VARIABLES = "Variables: {variables}"
RUN_EDITED = "The user edited the code. This is what ran:\n{code}"
RUN_CUT_OFF = "This run was cut off before its end. The user keeps what it changed."
AFTER_SUCCESS = "If the task is done, answer in one short sentence. If not, go on with code."
AFTER_OUTPUT_SMALL = "Now answer my question in one short sentence, without code."
AFTER_CHANGE_SMALL = "Now tell me in one short sentence what you did, without code."
TASK_AGAIN = "I had asked: {task}"
AFTER_QUERY_ERROR = "Reply with the corrected query."
AFTER_ERROR = "Reply with corrected code."
NOT_DONE_YET = "Not done yet: {findings}"
NOT_RUN = "That code was not run: {reason}"
ALREADY_RAN = "That code has just run. Do not repeat it: answer in words."
REPLY_CUT_OFF = "Your reply was cut off, so nothing ran. Write shorter code."
NO_CODE_YET = "Nothing has run yet. You can run code and use files here. Reply with one ```python block."
# It does not quote the made-up value: what a user's message holds counts as evidence.
ANSWER_AGAIN = "That answer has something that the output does not show. Answer again, using only the output above."
USER_DECLINED = "The user did not let that code run, and says: {guidance}"
USER_ANSWERS = "The user answers: {answer}"
USER_CORRECTS = "The user adds: {correction}"
NOBODY_TO_ASK = "Nobody can answer now. Make the most likely assumption, state it, and do the task."
SCRIPT_FAILS_NOW = "It fails now:\n{output}"
TESTS_FAIL_NOW = "The tests fail now:\n{output}"

RESUMING = "We go on with a paused task: {goal}"
RESUMED_STEP = "Done already: {text} {result}"
CHANGED_IN_PAUSE = "Changed during the pause: {changes}"
VARIABLES_LOST = "These variables are gone: {names}"
USER_NOTES = "The user's notes: {notes}"
TURN_ENDED_EARLY = "(Stopped: {reason})"

CLASSIFY = (
    "Message: {query}\n\nClassify this message as JSON. needs_code: true if it asks for a calculation or for work on "
    "this computer, false for talk or an explanation. complexity: 1 for one step, up to 5 for many."
)
QUERY_TYPES = ("chat", "question", "code", "files", "analysis", "plan", "review")
MAKE_PLAN = (
    "Do not do the task yet. Plan it as JSON, in as few steps as possible, {most} at most. For each: step (one "
    "sentence that names its files), needs (numbers of earlier steps), done_when (a few words)."
)
PLAN_AGAIN = (
    "This step failed: {step} Reason: {reason}\nPlan another way to do that step alone, as JSON, in 1 to 3 steps."
)
ANALYSE_QUERY = "Do not do the task yet. In one or two sentences: which data does it use, and what exactly is wanted?"
ANALYSIS_NOTE = "Keep in mind: {analysis}"
REVIEW_WORK = (
    "{diff}Review the work above against the task: {task}\n{lessons}Reply as JSON. "
    "correct: true if it does what was asked. problem: if not, what is wrong, in a few words."
)
REVIEW_REJECTS = "An earlier attempt was rejected: {problem}"
REVIEW_FOR_USER = "Review this as a careful colleague. Name real faults first, briefly. Change nothing."
SYNTHESISE = "All steps are done. Answer the user's task in one or two sentences, from the output above, without code."

EXTRACT_PROMPT = 'I said: "{said}"\nCopy out what is worth remembering about me or my project, if anything, as JSON.'
CONTRADICT_PROMPT = 'Before, I said: "{old}"\nNow I say: "{new}"\nDoes the second replace the first? Answer in JSON.'
SUMMARY_RULE = "in at most 60 words of plain text. Keep names, numbers and decisions."
SUMMARISE_SO_FAR_PROMPT = 'Summarise our conversation up to my message "{last}" ' + SUMMARY_RULE
SUMMARISE_PIECE_PROMPT = "{piece}\n\nSummarise the conversation above " + SUMMARY_RULE


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


CLASSIFY_SCHEMA = object_schema(
    type={"type": "string", "enum": list(QUERY_TYPES)},
    needs_code={"type": "boolean"},
    complexity={"type": "integer", "enum": [1, 2, 3, 4, 5]},
)
MOST_PLAN_STEPS = 6
PLAN_SCHEMA = object_schema(
    steps={
        "type": "array",
        "minItems": 1,
        "maxItems": MOST_PLAN_STEPS,
        "items": object_schema(
            step={"type": "string"}, needs={"type": "array", "items": {"type": "integer"}}, done_when={"type": "string"}
        ),
    }
)
REVIEW_SCHEMA = object_schema(correct={"type": "boolean"}, problem={"type": "string"})
FACT_SCHEMA = object_schema(
    text={"type": "string"}, kind={"type": "string", "enum": ["fact", "preference", "decision", "chat"]}
)
EXTRACT_SCHEMA = object_schema(facts={"type": "array", "maxItems": 4, "items": FACT_SCHEMA})
CONTRADICT_SCHEMA = object_schema(replaces={"type": "boolean"})
