"""The built-in repairer on real sites, years apart: python -m tests.benchmarks.repair DIR

DIR holds pages.jsonl.gz and cases.jsonl.gz in the format of the Similo benchmark. Each case is
played with its target present and with it removed, when any proposal is wrong. The repairer runs
as shipped, with its own thresholds; the curve then moves only its least score.
"""

import gzip
import json
import sys
import time
import zlib
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from store import Element, Fingerprint, Observation, RepairProposal, RepairRequest, Step, Target
from store.program._record import Failure
from store.repair import built_in, rank

ROLES = {
    "a": "link", "button": "button", "select": "combobox", "input": "textbox", "li": "listitem",
    "textarea": "textbox", "p": "paragraph", "img": "img", "svg": "img", "tr": "row", "td": "cell",
    "th": "columnheader", **{f"h{level}": "heading" for level in range(1, 7)},
}  # fmt: skip


def element(raw, ref=""):
    pressed = raw["tag"] == "input" and raw["is_button"]
    _, _, _, query, fragment = urlsplit(raw["href"])
    return Element(
        ref=ref,
        role="button" if pressed else ROLES.get(raw["tag"], "generic"),
        name=" ".join((raw["visible_text"] or raw["alt"]).split())[:500],
        href=raw["href"],
        query_key=f"{zlib.crc32((query + fragment).encode()) & 0xFFFF:x}"
        if query + fragment
        else "",
        tag=raw["tag"],
        id=raw["id"],
        field=raw["name"],
        classes=raw["classes"],
        nearby=raw["neighbor_text"][:160],
        path=raw["xpath"],
        box=[round(raw[key]) for key in ("x", "y", "width", "height")],
    )


def request(old, elements):
    target = Target(role=old.role, name=old.name or None)
    return RepairRequest(
        program="benchmark",
        step_index=0,
        tab_id="tab",
        step=Step(action="click", target=target),
        target=target,
        error=Failure(code="PROGRAM_TARGET_NOT_FOUND", message=""),
        observation=Observation(elements=elements),
        fingerprint=Fingerprint(element=old, more_peers=True),  # the data has no old page
    )


def read(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def play(case, page):
    """Whether the ranking's first is right, and (score, right) for each proposal that was made."""
    old, gone = element(case["old"]), set(case["remove"])
    present = request(old, page)
    removed = request(old, [each for each in page if int(each.ref) not in gone])
    ranking = rank(present)
    top1 = bool(ranking) and int(ranking[0].element.ref) in case["right"]
    in_role = next((each.element.ref for each in ranking if each.element.role == old.role), -1)
    proposals = []
    for asked in (present, removed):
        if isinstance(answer := built_in(asked), RepairProposal):
            chosen = next(each for each in rank(asked) if each.element.ref == answer.ref)
            right = asked is present and int(answer.ref) in case["right"]
            twin = (chosen.element.name.lower(), bool(old.href)) == (old.name.lower(), True)
            kind = "right" if right else "same-text link" if twin else "other"
            proposals.append((chosen.score, right, ("present", "removed")[asked is removed], kind))
    return {
        "site": case["site"],
        "top1": top1,
        "in_role": int(in_role) in case["right"],
        "proposals": proposals,
    }


def figures(results, least=0):
    made = [each[1] for result in results for each in result["proposals"] if each[0] >= least]
    return {
        "top1": round(sum(result["top1"] for result in results) / len(results), 4),
        "precision": round(sum(made) / len(made), 4) if made else 0.0,
        "recall": round(sum(made) / len(results), 4),
    }


def seconds_for_5000():
    def button(index, name):
        box = (index % 10 * 120, index // 10 * 30, 110, 24)
        path = f"/html[1]/body[1]/ul[1]/li[{index}]/button[1]"
        return Element(
            ref=str(index), role="button", name=name, box=box, path=path, nearby=name * 3
        )

    page = [button(index, f"Open record {index}") for index in range(4999)]
    asked = request(button(4999, "Save"), [*page, button(4999, "Save changes")])
    start = time.perf_counter()
    assert built_in(asked).ref == "4999"
    return round(time.perf_counter() - start, 3)


def main(folder):
    seconds = seconds_for_5000()
    pages = {
        page["site"]: [element(raw, str(index)) for index, raw in enumerate(page["candidates"])]
        for page in read(folder / "pages.jsonl.gz")
    }
    results = [play(case, pages[case["site"]]) for case in read(folder / "cases.jsonl.gz")]
    print(f"{len(results)} cases on {len(pages)} sites; one proposal among 5,000: {seconds} s")
    print(f"top1 among the old role alone: {sum(r['in_role'] for r in results) / len(results):.4f}")
    for start, half in enumerate(("1st, 3rd, ... site by name", "2nd, 4th, ... site by name")):
        sites = sorted(pages)[start::2]
        if part := [result for result in results if result["site"] in sites]:
            print(f"{half}: {figures(part)}")
    for least in range(70, 100, 5):
        print(f"least score {least}: {figures(results, least)}")
    wrong = Counter(each[2:] for result in results for each in result["proposals"] if not each[1])
    for (variant, kind), count in wrong.most_common():
        print(f"wrong, target {variant}, {kind}: {count}")
    print(json.dumps(figures(results) | {"seconds_for_5000": seconds}))


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1], "cases.jsonl.gz").is_file():
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
