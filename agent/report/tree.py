"""The tree of decisions, for a terminal."""

from rich.tree import Tree

from ..record.trace import Noted
from .story import Step, Turn, as_text, duration, money
from .terminal import plain

STYLES = {"passed": "green", "refined": "green", "rejected": "red", "mistake": "red", "failed": "red"}


def tree_of(turn: Turn) -> Tree:
    facts = [turn.request.director, duration(turn.seconds), money(turn.cost), *(["undone"] if turn.undone else [])]
    tree = Tree(plain(f"Turn {turn.number}: {turn.title}", "bold") + plain(f"  ({', '.join(facts)})", "dim not bold"))
    for part in turn.parts:
        if isinstance(part, Noted):
            tree.add(plain(part.text, "yellow"))
            continue
        branch = tree.add(plain(part.reason or "(no reason given)"))
        for step in part.steps:
            _add_step(branch, step)
    summary = f": {turn.outcome.summary}" if turn.outcome else ""
    tree.add(plain(turn.status + summary, STYLES.get(turn.status, "bold")))
    return tree


def _add_step(parent: Tree, step: Step) -> None:
    made = f" -> {step.result.artifact}" if step.result and step.result.artifact else ""
    retry = f", retries step {step.retry_of.number}" if step.retry_of else ""
    label = plain(f"{step.number}. {step.call.name}{made}  ", "bold")
    label += plain(step.status, f"not bold {STYLES.get(step.status, '')}")
    branch = parent.add(label + plain(f"  {duration(step.seconds)}{retry}", "dim not bold"))
    if step.retry_of:
        lines = [f"{name}: {before} -> {now}" for name, before, now in step.changes] or ["the same arguments"]
    else:
        lines = [f"{name}: {as_text(value)}" for name, value in step.call.arguments.items()]
    if lines:
        branch.add(plain("\n".join(lines), "dim"))
    if step.result and step.status == "mistake":
        branch.add(plain(step.result.text, "red"))
    for check in step.checks:
        if check.status != "passed":
            branch.add(plain(str(check), STYLES.get(check.status, "yellow")))
    if passed := sorted({check.name for check in step.checks if check.status == "passed"}):
        branch.add(plain(f"passed: {', '.join(passed)}", "green"))
    if step.review and step.review.kept:
        branch.add(plain(f"All attempts are spent. {step.review.kept}, the best, is kept.", "yellow"))
