"""Two months of a bank export, and a user who types into a chat that runs in the test's own process."""

from agentic.app.agent import Agent, Options
from agentic.base.config import Config
from agentic.base.events import EventBus, Unattended
from agentic.base.home import find_home
from agentic.terminal.lines import LineSource
from agentic.terminal.repl import AgenticChat
from support.model import plays

BANK_EXPORTS = {
    "may.csv": "Date,Payee,Amount,Note\n2026-05-02,Grocer,10.50,\n2026-05-09,Rail,20.25,\n2026-05-20,Grocer,4.25,\n",
    "june.csv": "Date,Payee,Amount,Note\n2026-06-01,O'Hare Cafe,7.5,card\n2026-06-03,O'Hare Cafe,1,\n",
    "july.csv": "Date;Payee;Value;Note\n13/07/2026;Grocer;3,50;\n14/07/2026;Rail;1,25;\n",
}
TOTALS = """totals = defaultdict(float)
for row in read_table('may.csv'):
    totals[row['Payee']] += row['Amount']
write_table('report.csv', [{'Payee': name, 'Spent': spent} for name, spent in totals.items()])
print(sum(totals.values()))"""


class User(Unattended):
    """Answers each question from `answers`, and with none left is not there."""

    def __init__(self, workspace, server):
        self.workspace, self.server, self.events, self.answers, self.questions = workspace, server, [], [], []
        self.home = find_home()
        self.home.prepare()
        options = Options(workspace=workspace, yolo=True, learn=False)
        self.agent = Agent(self.home, Config(host=server.url), EventBus(self.events.append), self, options)
        self.repl = AgenticChat(self.agent, LineSource())

    def confirm(self, question):
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else None

    ask = confirm

    def type(self, line, *answers):
        """What was shown for the line."""
        self.answers, self.events[:] = list(answers), []
        self.status = self.repl.handle(line)
        return "\n".join(event.data["text"] for event in self.events if event.kind in ("info", "notice", "answer"))

    def has_done(self, request, *codes, kind="change", **intent):
        plays(self.server, kind, *codes, **intent)
        self.type(request)
        assert self.answer["status"] == "done", self.answer

    @property
    def answer(self):
        return [event.data for event in self.events if event.kind == "answer"][-1]

    def read(self, name):
        return (self.workspace / name).read_text(encoding="utf-8")
