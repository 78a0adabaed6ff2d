"""What the model is told about --until, --schema and kept tasks."""

UNTIL_FAILS = "`{command}` fails ({how}).\n{output}"
SCHEMA_AHEAD = "The result will be reported in this form, so find what it needs: {schema}"
SCHEMA_FILL = "Give that result as JSON that fits this JSON Schema, and nothing else:\n{schema}"
SCHEMA_MISFIT = "That does not fit: {fault}. Give the corrected JSON, and nothing else."
SCHEMA_MADE_UP = "no output holds {numbers}"
ADAPT_KEPT = "This code did the task before:\n{code}\nSince then its input has changed. {changes}\nAdapt the code."
