"""What is said to the model for the user's own agents, and in a debate."""

from agentic.model.labels import Labelling

DEBATE_OPENING = "Question: {question}\nGive your answer and your main reason, in a few sentences, without code."
DEBATE_REBUTTAL = (
    "Others answered:\n\n{answers}\n\nKeep your answer, or change it if they have the better reason. "
    "Give your final answer to the question, and why, in a few sentences."
)
DEBATE_VERDICT = (
    "Question: {question}\n\nAnswers:\n\n{answers}\n\nYou are the judge. Weigh their reasons. "
    "Give the best answer to the question, and why, in a few sentences, without code."
)
DEBATE_STANCES = {
    "advocate": "Find the answer that the evidence supports best.",
    "sceptic": "Distrust the obvious answer, and look for what it overlooks.",
}
DO_ANSWERS_AGREE = Labelling(
    "Do the two answers come to the same conclusion (same), or not (different)?",
    (
        ("Take the train, it is faster. / Drive, as it costs less.", "different"),
        ("Yes, the bridge is safe. / It will hold, since it was tested.", "same"),
        ("It is 12, as 3 * 4 = 12. / I get twelve too.", "same"),
        ("Sell now, before it falls. / No, do not sell yet.", "different"),
    ),
)
