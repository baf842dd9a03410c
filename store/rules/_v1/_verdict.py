"""FROZEN. Version 1 of the rules for a whole run."""

from collections.abc import Iterator

from store.rules._v1._guard import breaches
from store.rules._v1._text import REDACTED, Json, digest, fill, origin, placeholders, strings


def decide(base: Json, run: Json, head: Json, barred: list[tuple[int, Json]]) -> Json:
    """The run's `archive`, `statuses` and `version`, and perhaps `refusal` or `held_because`."""
    repairs, version = run.get("repairs", []), run["base_version"]

    def outcome(archive: str, status: str, version: int) -> Json:
        return {"archive": archive, "statuses": [status] * len(repairs), "version": version}

    if run["task"] != "passed" or not repairs:
        statuses = ["refused" if each.get("refusal") else "failed" for each in repairs]
        return {"archive": "unchanged", "statuses": statuses, "version": version}
    for code in _refusals(base, run, barred):
        return outcome("failed", "refused", version) | {"refusal": code}
    if head["version"] != version and head["digest"] == run["candidate_digest"]:
        return outcome("unchanged", "duplicate", head["version"])
    if head["version"] != version or head["retired"]:
        return outcome("conflict", "conflict", version)
    if reasons := tuple(_reasons_to_hold(base, run)):
        return outcome("held", "held", version) | {"held_because": reasons}
    return outcome("committed", "committed", version + 1)


def _refusals(base: Json, run: Json, barred: list[tuple[int, Json]]) -> Iterator[str]:
    steps = list(base["steps"])
    for attempt in run["repairs"]:
        index = attempt["step_index"]
        if index >= len(steps):
            yield "PROGRAM_REPAIR_UNVERIFIABLE"
        yield from (f"PROGRAM_REPAIR_{code}" for code in breaches(base, attempt, run, barred))
        if attempt.get("refusal"):
            yield "PROGRAM_REPAIR_UNVERIFIABLE"
        steps[index] = steps[index] | {"target": attempt["new_target"]}
    if not _whole_task(base, run) or run["candidate_digest"] != digest(base | {"steps": steps}):
        yield "PROGRAM_REPAIR_UNVERIFIABLE"
    params = run.get("params", {})
    origins = {template: origin(template, params) for template in _scope_templates(base)}
    if any(not found and placeholders(each) <= params.keys() for each, found in origins.items()):
        yield "PROGRAM_PARAM_INVALID"
    if not {each for each in run.get("scope", []) if REDACTED not in each} <= {*origins.values()}:
        yield "PROGRAM_REPAIR_UNVERIFIABLE"


def _whole_task(base: Json, run: Json) -> bool:
    steps, results, checks = base["steps"], run.get("steps", []), run.get("checks", [])
    repaired = [attempt["step_index"] for attempt in run["repairs"]]
    parts = [*enumerate(steps), (None, base)]
    conditions = [(i, each) for i, part in parts for each in part.get("expect", [])]
    texts = [text for _, condition in conditions for _, text in strings(condition)]
    plain = {name for name, param in base.get("params", {}).items() if not param.get("secret")}
    values = _values(base, run)
    return (
        (run["program"], run["base_digest"]) == (base["name"], digest(base))
        and len(set(repaired)) == len(repaired)
        and not run.get("error")
        and [result["step_index"] for result in results] == list(range(len(steps)))
        and all(
            result["status"] == "passed" or (step.get("optional") and result["status"] == "skipped")
            for step, result in zip(steps, results, strict=True)
        )
        and all(results[i].get("dispatched") or steps[i]["action"] == "read" for i in repaired)
        and all(check["held"] for check in checks)
        and [(check.get("step_index"), check["condition"]) for check in checks] == conditions
        and run.get("params", {}).keys() == plain
        and not any(text.strip() and not fill(text, values).strip() for text in texts)
    )


def _reasons_to_hold(base: Json, run: Json) -> Iterator[str]:
    for attempt in run["repairs"]:
        step, witnesses = attempt["step_index"] + 1, _witnesses(base, attempt["step_index"])
        before = attempt.get("before", [])
        false_before = [(c.get("step_index"), c["condition"]) for c in before if not c["held"]]
        if not witnesses:
            yield f"a goto comes between step {step} and the next condition"
        elif not any(witness in false_before for witness in witnesses):
            yield f"the conditions after step {step} already held before its repaired action"
    values, params = _values(base, run), base.get("params", {})
    usual = values | {
        name: param["default"] for name, param in params.items() if "default" in param
    }
    if any(origin(each, values) != origin(each, usual) for each in _scope_templates(base)):
        yield "the run's parameters moved the scope, so it verified another site"
    if run.get("review"):
        yield "the run asked for review"


def _witnesses(base: Json, index: int) -> list[tuple[int | None, Json]]:
    for at, step in enumerate(base["steps"][index:], index):
        if step["action"] == "goto":
            return []
        if step.get("expect"):
            return [(at, condition) for condition in step["expect"]]
    return [(None, condition) for condition in base.get("expect", [])]


def _values(base: Json, run: Json) -> dict[str, str]:
    """A value that differs from its default only by redaction is the default."""
    values: dict[str, str] = run.get("outputs", {}) | run.get("params", {})
    for name, param in base.get("params", {}).items():
        start, redacted, end = values.get(name, "").partition(REDACTED)
        default = param.get("default")
        if redacted and default and default.startswith(start):
            values[name] = (
                default if default.endswith(end.rpartition(REDACTED)[2]) else values[name]
            )
    return values


def _scope_templates(base: Json) -> list[str]:
    return base.get("scope") or [step["url"] for step in base["steps"] if step["action"] == "goto"]
