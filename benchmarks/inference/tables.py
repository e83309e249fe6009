"""The results of compare.py as the Markdown tables of docs/performance.md."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from contestants import PEERS


@dataclass(frozen=True)
class Outcome:
    """One row of work. Each dictionary is by engine."""

    title: str
    results: dict[str, list[dict]]  # one for each round that the engine ran
    speed: Callable[[str, float], str]  # the cell for an engine and its time in seconds
    settings: dict[str, dict]
    failures: dict[str, str]

    def leads(self, engine):
        """How many times as fast seqglass was, round by round."""
        rounds = zip(self.results[engine], self.results["seqglass"], strict=False)
        return [theirs["time"] / ours["time"] for theirs, ours in rounds]

    def summary(self):
        cells = (self.speed_cell, self.lead_cell, lambda name: f"{self.memory_cell(name)} MB")
        lines = [f"{name}: {'  '.join(cell(name) for cell in cells)}" for name in self.results]
        lines += [f"{name} {reason}" for name, reason in self.failures.items()]
        return "".join(f"= {self.title}, {line}\n" for line in lines)

    def lead_cell(self, engine):
        if engine == "seqglass":
            return ""
        leads = self.leads(engine)
        peers = [median(self.leads(peer)) for peer in self.results.keys() & PEERS]
        cell = f"{median(leads):.2f}"
        cell = f"**{cell}**" if engine in PEERS and median(leads) == min(peers) else cell
        return cell + (f" ({min(leads):.2f} to {max(leads):.2f})" if len(leads) > 1 else "")

    def speed_cell(self, engine):
        return self.speed(engine, median(one["time"] for one in self.results[engine]))

    def memory_cell(self, engine):
        return f"{median(one['megabytes'] for one in self.results[engine]):,.0f}"

    def settings_cell(self, engine):
        settings = self.settings.get(engine, {}).items()
        return ", ".join(f"{name} {value}" for name, value in settings)


def print_tables(outcomes):
    for caption, cell in (
        (
            "Times as fast as each (range of the rounds); the fastest peer is bold",
            Outcome.lead_cell,
        ),
        ("Sentences a second, or the time for one (BLEU)", Outcome.speed_cell),
        ("Peak memory in MB", Outcome.memory_cell),
        ("The settings that the search chose", Outcome.settings_cell),
    ):
        rows = {one.title: {name: cell(one, name) for name in one.results} for one in outcomes}
        print_table(caption, {title: row for title, row in rows.items() if any(row.values())})
    failed = {}
    for one in outcomes:
        for engine, reason in one.failures.items():
            failed.setdefault(f"{engine} {reason}", []).append(one.title)
    for failure, titles in failed.items():
        print(f"\n{failure}, so it is missing from: {'; '.join(titles)}.")


def print_table(caption, rows):
    engines = list({name: None for row in rows.values() for name in row if row[name]})
    if engines:
        print(f"\n{caption}:\n\n| Work | {' | '.join(engines)} |\n|---|{'---|' * len(engines)}")
    for title, row in rows.items():
        print(f"| {title} | {' | '.join(row.get(name, '') for name in engines)} |")
