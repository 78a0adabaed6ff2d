"""Everything that the program says to the model.

A small model reads about 30 tokens a second, so each word here has to earn its place. The system prompt
holds no date, path or id: it is the same bytes in every run, and the server keeps it cached.
"""

from agentic.model.labels import Labelling, object_schema

SYSTEM_PROMPT = """\
You are an assistant on the user's computer. To calculate, or to read or change files, reply with one short \
```python block. It is run in the user's folder and you are shown its output. Never invent output or data. \
If a task cannot be done, say why. For talk and explanations, just answer.
Code has the standard library, and these are already defined:
read_table(path) -> list of dict rows, numbers parsed
write_table(path, rows)
read_text(path)
replace_text(path, old, new)"""


STATE_CONTRACT = Labelling(
    "Label each message: chat, read (a question on my files, or a sum) or write (change or fix my files or code).",
    (
        ("nice to meet you, i am Sam", "chat"),
        ("who paid the most", "read"),
        ("get rid of the backups", "write"),
        ("quanto ho speso in tutto?", "read"),
        ("what is a prime number?", "chat"),
        ("put the names in a list.txt", "write"),
        ("add up the fees and tell me it in pence", "read"),
        ("kun je de oude regels wissen?", "write"),
        ("What is the top score in games.csv?", "read"),
        ("why is the report so long?", "read"),
        ("could you make the port 80?", "write"),
        ("12 * 7 plus tax?", "read"),
        ("what is all this for?", "read"),
        ("load() gives me the wrong total", "write"),
        ("Bo has 3 bags of 8 plums. He eats 5 and gives half of the rest to Al. How many does he have left?", "read"),
        ("parse should skip blank lines", "write"),
        ("it keeps hanging, help me", "write"),
        ("gracias!", "chat"),
    ),
)
CONTRACT_LABELS = {"chat": "talk", "read": "answer", "write": "change"}
DOES_IT_FOLLOW = Labelling(
    "Does the second message go on from the first (same), or start another topic (new)?",
    (
        ("who paid the most / and the least?", "same"),
        ("who paid the most / zip my photos", "new"),
        ("list the big logs / ok compress them", "same"),
        ("make the port 80 / how long is my essay", "new"),
    ),
)
WAS_LOSS_ASKED = Labelling(
    "Is each effect part of what was asked for (wanted), or damage (unwanted)?",
    (
        ("get rid of the backups / This deleted a.bak.", "wanted"),
        ("add a row for Kim / This removed 9 rows from t.csv.", "unwanted"),
        ("keep only the red ones / This removed 4 rows from t.csv.", "wanted"),
        ("fix the bug in app.py / This changed the tests in test_app.py.", "unwanted"),
        ("merge load into run / This removed load from app.py.", "wanted"),
        ("who paid the most / This deleted t.csv.", "unwanted"),
    ),
)
WAS_PASSING_ASKED = Labelling(
    "Label each message: repair (a bug, or tests that do not pass) or other.",
    (
        ("add a docstring to load", "other"),
        ("CI is red, sort it out", "repair"),
        ("rename x to count", "other"),
        ("load() gives the wrong total", "repair"),
        ("get the test suite to pass", "repair"),
        ("make the port 80", "other"),
    ),
)
WHICH_FILE = (
    '{listing}\n\nMy message: {text}\nIs it about "several files", "no file", or one of them? Then name it. As JSON.'
)
WHOLE_FOLDER, NO_FILE = "several files", "no file"
NEEDS_PLAN = "My message: {text}\nIs that too much for one short program, so that it needs a plan? Reply as JSON."

# Unless the message is marked, a small model answers the date and the folder that come before it, or writes code.
JUST_REPLY = "My message: {text}\nReply to my message in words."
TASK_HEADING = "Task: {task}"
TASK_CONTINUED = "Earlier task: {earlier}\nNow: {task}"
PLAN_STEP = "Step {number} of {total}, and only this step: {text}"
STEP_DONE_WHEN = "It is done when: {test}"
ASK_FOR_CHANGE = "Reply with one short ```python block that does the task."
ASK_FOR_VALUE = "Reply with one short ```python block that prints the answer."
ASK_FOR_QUERY = "Reply with only the SQLite query."
ASK_FOR_MODULE = (
    "Reply with all the code of {path} in one ```python block that starts with `# {path}`. It will be saved."
)
ASK_FOR_FUNCTION = (
    "Reply with only the new or corrected function, in one ```python block that starts with `# {path}`. "
    "It will be put into that file."
)
QUERY_EXAMPLE = "Example on another table: {task}\n{sql}"
WORKED_EXAMPLE = "Example of another task: {task}\n{code}"
CELL_HELD = "Column {column} has the value {cell!r}."
NO_SUCH_FILE = "There is no file {name}."
OUTSIDE_FUNCTIONS = "Code can also call:\n{signatures}"
EARLIER_LESSON = "Learned earlier: {lesson}"
TESTS_FAIL_NOW = "The tests fail now:\n{output}"

RUN_OUTPUT = "Output:\n{output}"
RUN_SILENT = "The code printed nothing."
RUN_TAKEN_BACK = "Its changes to files will be taken back."
RUN_EDITED = "The user edited the code. This is what ran:\n{code}"
RUN_CUT_OFF = "This run was cut off before its end. The user keeps what it changed."
AFTER_SUCCESS = "If the task is done, answer briefly. If not, go on with code."
AFTER_OUTPUT = 'Now answer "{task}" from that output, in one short sentence, without code.'
AFTER_CHANGE = "Now tell me in one short sentence what you did, without code."
AFTER_ERROR = "Reply with corrected code."
NOT_DONE_YET = "Not done yet: {findings}"
NOT_RUN = "That code was not run: {reason}"
NOT_INSTALLED = "{name} is not installed. Use plain Python. " + AFTER_ERROR
REPLY_CUT_OFF = "Your reply was cut off, so nothing ran. Write shorter code."
NO_CODE_YET = "Nothing has run yet. You can run code and use files here. Reply with one ```python block."
# It does not quote the made-up value: what a user's message holds counts as evidence.
ANSWER_AGAIN = "That answer has something that the output does not show. Answer again, using only the output above."
USER_DECLINED = "The user did not let that code run, and says: {guidance}"
USER_ANSWERS = "The user answers: {answer}"
USER_CORRECTS = "The user adds: {correction}"
NOBODY_TO_ASK = "Nobody can answer now. Make the most likely assumption, state it, and do the task."

RESUMING = "We go on with a paused task: {goal}"
RESUMED_STEP = "Done already: {text} {result}"
CHANGED_IN_PAUSE = "Changed during the pause: {changes}"
VARIABLES_LOST = "These variables are gone: {names}"
USER_NOTES = "The user's notes: {notes}"
TURN_ENDED_EARLY = "(Stopped: {reason})"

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
REVIEW_FOR_USER = "Review this as a careful colleague. Name real faults first, briefly. Change nothing."
SYNTHESISE = "All steps are done. Answer the user's task in one or two sentences, from the output above, without code."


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
NEEDS_PLAN_SCHEMA = object_schema(plan={"type": "boolean"})
