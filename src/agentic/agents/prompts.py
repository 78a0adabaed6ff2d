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
# After the prompt above, a small model meets talk with code, or with a refusal.
TALK_PROMPT = "You are a friendly assistant. Reply briefly."


INTENT_INSTRUCTION = (
    "For each message, say what to do and with which of the files: chat, calc, read (to answer a question, or answer "
    "it better), write (to change, fix or save a file), graph, list (a question on the folder), or move, copy, rename "
    "or delete files."
)
INTENT_EXAMPLES = """\
Files: games.csv (day, team, goals), lease.pdf, notes.txt
- nice to meet you, i am Sam
=> chat
- who scored the most
=> read games.csv
- that cant be right, leave out the friendlies
=> read games.csv
- and just leeds and york?
=> read games.csv
- Order them by goals.
=> read games.csv
- show that as a chart
=> graph games.csv
- gracias!
=> chat
- when can i move out?
=> read lease.pdf
- add milk to my notes, then count the lines
=> write notes.txt, then read notes.txt
- now sort it
=> write notes.txt
- whats 15% of 80
=> calc

Files: a.jpg, b.jpg, club.xlsx (name, town, fee), letters/, old.zip
- what takes up the space here
=> list
- ok get rid of it
=> delete
- Kim has left Oslo for Bergen and her fee is 40.
=> write club.xlsx
- Calculate the mean fee. Round it to 1 place.
=> read club.xlsx
- put that in an excel sheet
=> write club.xlsx
- explain what a prime number is
=> chat
- write the gist of each letter to a file
=> write letters/
- what a mess, could you organise it
=> move
- quanto ho incassato in tutto?
=> read club.xlsx
- copy club.xlsx to new.xlsx and take the unpaid ones out of it
=> copy, then write new.xlsx

Files: stock.csv (part, shelf, qty), rota.xlsx
- count the stock by shelf
=> read stock.csv
- the shop closes at six on mondays
=> chat
- we stopped selling that one, cross it off
=> write stock.csv
- thats the wrong shelf
=> read stock.csv
- our landlord is Mrs Ito
=> chat
- the bolts are now 40
=> write stock.csv
- we chose the cheaper van
=> chat
- i prefer metric units in general
=> chat
- deliveries cost 5 each
=> chat

Files: app.py, config.ini, test_app.py
- what is all this for?
=> read app.py
- it keeps crashing
=> write app.py
- the checks fail, can you deal with that
=> write app.py
- could you make the port 80?
=> write config.ini
- do you know where i live?
=> chat
"""
DOES_IT_FOLLOW = Labelling(
    "Does the second message go on from the first (same), or start another topic (new)?",
    (
        ("who paid the most / and the least?", "same"),
        ("who paid the most / zip my photos", "new"),
        ("list the big logs / ok compress them", "same"),
        ("make the port 80 / how long is my essay", "new"),
    ),
)
ROWS_OR_FILE = Labelling(
    "Is each message about rows or columns inside a table (inside), or about whole files (files)?",
    (
        ("delete the members who left", "inside"),
        ("delete old.csv", "files"),
        ("rename the fee column to price", "inside"),
        ("copy a.csv to b.csv", "files"),
        ("move the paid ones to paid.csv", "inside"),
        ("put the sales files in a folder", "files"),
    ),
)
SEE_OR_CHANGE = Labelling(
    "Does each message only want to see something on the screen (see), or a file changed or made (change)?",
    (
        ("put the fees up by 5", "change"),
        ("list the towns in order", "see"),
        ("write me a short poem", "see"),
        ("it keeps crashing, sort it out", "change"),
        ("what would it be with tax added?", "see"),
        ("The date of the meeting has been moved to May.", "change"),
    ),
)
TOTAL_OR_EACH = Labelling(
    "Does each question ask for one figure, added up (total), or for every single one (each)?",
    (
        ("how many seats did we sell on monday", "total"),
        ("what are the ages of the pupils", "each"),
        ("list the fees in oslo", "each"),
        ("what has the van cost us", "total"),
        ("in which years did they win", "each"),
        ("quanto ho speso al bar?", "total"),
        ("show me the ids of the late orders", "each"),
    ),
)
IS_DERIVABLE = Labelling(
    "Do the columns hold the thing after the slash, under any name, or give it by a sum (yes), or not (no)?",
    (
        ("day, item, cost / month", "yes"),
        ("day, item, cost / profit", "no"),
        ("name, born, town / age", "yes"),
        ("name, born, town / country", "no"),
        ("id, qty, price / revenue", "yes"),
        ("model, year, mpg / weight", "no"),
        ("when, payee, value / spending", "yes"),
    ),
)
NEEDED_COLUMN_INSTRUCTION = (
    'For each question, name the column that it needs. If the table has none that gives it, say "no" and what it lacks.'
)
NEEDED_COLUMN_EXAMPLES = """\
Table players: name, team, weight, born
- who is the oldest
=> born
- average height of the players
=> no height
- which club has the most people
=> team
- who scored the most
=> no goals

Table orders: day, client, total, status
- how much did we make in may
=> total
- how many towns do we deliver to
=> no town
- who has not paid
=> status
- what did the postage come to
=> no postage
- who buys most often
=> client
"""
IS_INSTEAD = Labelling(
    "Does the second message say that the first change was a mistake (instead), or ask for one more (also)?",
    (
        ("put the fees up 10% / no, 5%", "instead"),
        ("put the fees up 10% / and round them", "also"),
        ("mark Kim as paid / sorry, i meant Bo", "instead"),
        ("mark Kim as paid / Bo too", "also"),
        ("add a header to the page / you forgot the date", "also"),
        ("copy a.csv to b.csv / now sort it", "also"),
        ("make the room 12 / and the price is 40, not 14", "also"),
    ),
)
IS_A_RENAME = Labelling(
    "Does each message only give something in the code another name (rename), or ask for more (edit)?",
    (
        ("load should be called read_all", "rename"),
        ("add a limit to load", "edit"),
        ("total gives the wrong sum", "edit"),
        ("change the class Box to Crate everywhere", "rename"),
    ),
)
HELPER_OR_FEATURE = Labelling(
    "Does each message ask only for a function to call later (helper), or for the program to do something new "
    "(feature)?",
    (
        ("add a helper that trims names to util.py", "helper"),
        ("i want an export option in the menu, with the writing in a save function", "feature"),
        ("write is_even(n), true for even numbers", "helper"),
        ("make a function for the fee and show it on the bill", "feature"),
        ("members get 5% off. the sum goes in a discount() in prices.py", "feature"),
        ("i need a method on Box that gives its volume", "helper"),
    ),
)
HERE_OR_EVERYWHERE = Labelling(
    "Does each message say that the change is for all places (everywhere), or does it not say so (unsaid)?",
    (
        ("make the port 8080", "unsaid"),
        ("swap Acme for Apex in all the files", "everywhere"),
        ("set the owner to Kim in site.ini", "unsaid"),
        ("we are called Apex now, update every mention", "everywhere"),
        ("change it to blue", "unsaid"),
        ("put 2031 instead, anywhere it appears", "everywhere"),
        ("the date in the letter should be May", "unsaid"),
    ),
)
ASKS_TO_REMOVE = Labelling(
    "Does each message ask to delete or take out something (remove), or not (keep)?",
    (
        ("get rid of the backups", "remove"),
        ("add a row for Kim", "keep"),
        ("keep only the red ones", "remove"),
        ("put the logs in a folder", "keep"),
        ("fix the bug in app.py", "keep"),
        ("Bo has left, cross him off", "remove"),
        ("borra los que no pagaron", "remove"),
        ("double the fees", "keep"),
        ("we dont need the notes column", "remove"),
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
        ("save the gist of a.txt / This leaves a.txt as it was, and makes gist.txt.", "wanted"),
        ("set the port in a.ini / This leaves a.ini as it was, and makes b.ini.", "unwanted"),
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

TASK_HEADING = "Task: {task}"
TASK_CONTINUED = "Earlier task: {earlier}\nNow: {task}"
PART_OF_TASK = "Do only the task below. It is one step of this: {goal}"
YOUR_LAST_WORDS = "Your last answer, should the task need it:\n{text}"
THAT_GAVE = "That gave: {text}"
SAID_EARLIER = "Earlier I said: {text}"
ASK_FOR_CHANGE = "Reply with one short ```python block that does the task."
ASK_FOR_VALUE = "Reply with one short ```python block that prints the answer."
CHART_QUESTION = "Q: {text}\n(Give only the rows to draw: a label, then a number.)"
CHART_HINT = 'Code can call save_chart({label: number}, "chart.svg", title="", kind="bar" or "line" or "pie").'
ASK_FOR_MODULE = (
    "Reply with all the code of {path} in one ```python block that starts with `# {path}`. It will be saved."
)
ASK_FOR_FUNCTION = (
    "Reply with only the new or corrected function, in one ```python block that starts with `# {path}`. "
    "It will be put into that file."
)
ASK_FOR_FUNCTIONS = "Reply with each of these functions as it has to be, in one ```python block."
ASK_FOR_CALLER = "Now change {name} to match. A new parameter needs a default, so that its other callers still work."
ASK_FOR_USE = "Now change the body of {name}, so that it does its part of the task with {added}."
WORKED_EXAMPLE = "Example of another task: {task}\n{code}"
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
CHANGE_IT_NOW = "No file has changed yet. Reply with the code that makes the change."
USE_THE_COLUMNS = "It can be worked out from the columns. Write that query."
AFTER_ERROR = "Reply with corrected code."
NOT_DONE_YET = "Not done yet: {findings}"
NOT_RUN = "That code was not run: {reason}"
NOT_INSTALLED = "{name} is not installed. Use plain Python. " + AFTER_ERROR
REPLY_CUT_OFF = "Your reply was cut off, so nothing ran. Write shorter code."
NO_CODE_YET = "Nothing has run yet. You can run code and use files here. Reply with one ```python block."

RESUMING = "We go on with a paused task: {goal}"
RESUMED_STEP = "Done already: {text} {result}"
CHANGED_IN_PAUSE = "Changed during the pause: {changes}"
VARIABLES_LOST = "These variables are gone: {names}"
USER_NOTES = "The user's notes: {notes}"
TURN_ENDED_EARLY = "(Stopped: {reason})"

SPLIT_FRONT = """\
List the things that the task asks for, in its own words and order. Add none. Each names its file or its data.

Task: add milk to list.txt, then sort it and tell me how long it is
1. add milk to list.txt
2. sort list.txt
3. tell me how long list.txt is

Task: set Kim's town to Oslo and her fee to 40
1. set Kim's town to Oslo and her fee to 40

Task: who scored most and who least? put the table by team in teams.csv too
1. who scored most?
2. who scored least?
3. put the scores by team in teams.csv

Task: those three are old, delete them
1. delete those three old ones

Task: find the red ones and save them as red.csv
1. save the red ones as red.csv"""
PLAN_FRONT = """\
Plan the task as a numbered list of as few steps as possible, six at most. Each is one sentence that names its files, \
and makes a change or finds a result. Reading a file is no step.

Task: monthly report from a.csv
1. Save the totals for each month of a.csv as months.csv.
2. Draw months.csv as a chart."""
PLAN_WITH_AGENTS = "Begin a step with the name of one of these agents, if it suits the step:\n{agents}"
PLAN_AGAIN = (
    "The whole task is: {goal}\nThis step failed: {step}\nReason: {reason}\n"
    "Task: do that step alone in another way, in 1 to 3 steps."
)
ANALYSE_QUERY = "Do not do the task yet. In one or two sentences: which data does it use, and what exactly is wanted?"
ANALYSIS_NOTE = "Keep in mind: {analysis}"
REVIEW_WORK = (
    "{work}\nReview that code and its result against the task: {task}\nReply as JSON. "
    "correct: true if it does what was asked. problem: if not, what is wrong, in a few words."
)
REVIEW_FOR_USER = "Review this as a careful colleague. Name real faults first, briefly. Change nothing."
REVIEW_SCHEMA = object_schema(correct={"type": "boolean"}, problem={"type": "string"})
