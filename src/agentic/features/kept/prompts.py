"""What the model is told about --schema and kept tasks."""

SCHEMA_AHEAD = "The result will be reported in this form, so find what it needs: {schema}"
ADAPT_KEPT = "This code did the task before:\n{code}\nSince then its input has changed. {changes}\nAdapt the code."
