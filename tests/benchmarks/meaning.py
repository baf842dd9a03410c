"""Does a new name mean the same? The lexicon beside pretrained models, on model-labelled pairs.

python -m tests.benchmarks.meaning [MODEL ...]   (a MODEL needs sentence-transformers)

A model gets the best threshold that it could have: just above its most convincing trap.
"""

import sys
from pathlib import Path

from store.repair.matching._meaning import compare


def pairs():
    lines = (Path(__file__).parent / "meaning.txt").read_text(encoding="utf-8").splitlines()
    for line in lines:
        for sign in (" = ", " ! "):
            if sign in line and not line.startswith("#"):
                yield *line.split(sign), sign == " = "


def accepted(old, new):
    return compare(old, new, "button").grade == "convincing"


def main(models):
    cases = list(pairs())
    renames = sum(same for *_, same in cases)

    def report(name, answers):
        taken = [case[2] for case, yes in zip(cases, answers, strict=True) if yes]
        traps = f"{taken.count(False)} of {len(cases) - renames} traps"
        print(f"{name}: accepts {sum(taken)} of {renames} renames and {traps}")

    ours = [accepted(old, new) for old, new, _ in cases]
    report("lexicon", ours)
    for name in models:
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(name)
        vectors = (model.encode([case[side] for case in cases]) for side in (0, 1))
        scores = model.similarity_pairwise(*vectors).tolist()
        bar = max(score for score, case in zip(scores, cases, strict=True) if not case[2])
        report(name, [score > bar for score in scores])
        report("  with the lexicon", [a or b > bar for a, b in zip(ours, scores, strict=True)])


if __name__ == "__main__":
    main(sys.argv[1:])
