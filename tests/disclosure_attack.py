"""A reader who tries to work out what a manuscript pack hides, from its files and the committed metrics alone.

For each characteristic it sets up an integer program. The unknowns count the cases of each category in every
combination of outcomes and site, and each published count is a constraint. It knows the rules too: a zero is hidden
only with all the other counts of its part.
"""

import json
import re
from itertools import product

import numpy as np
import pandas as pd
from scipy.optimize import LinearConstraint, milp

MISSING, OUT = "Missing", "not analysed"


def parts_of(pack):
    """Table 1's parts, by the outcome that divides each, or by `site`."""
    parts = {}
    for caption in sorted(pack.glob("tables/table_1*_caption.txt")):
        if found := re.search(r"Characteristics of the cases(?:, by (.+?)\. )?", caption.read_text()):
            path = caption.with_name(caption.name.replace("_caption.txt", ".csv"))
            table = pd.read_csv(path, dtype=str, keep_default_na=False)
            parts[found[1] or "site"] = table.drop(columns=["data", "SMD"], errors="ignore")
    return parts


def headings(table):
    return {column: re.fullmatch(r"(.*) \(n = ([\d,]+)\)", column).groups() for column in table.columns[2:]}


def recovered_cells(pack, metrics):
    """Each hidden count of Table 1 that only one value fits, with that value; and the number of hidden counts."""
    parts = parts_of(pack)
    files = {path.stem: json.loads(path.read_text()) for path in metrics.glob("*.json")}
    found, hidden = {}, 0
    for name in dict.fromkeys(name for table in parts.values() for name in table["Characteristic"]):
        if any(
            (table["Characteristic"] == name).any() and "*" in table[table["Characteristic"] == name].to_numpy()
            for table in parts.values()
        ):
            cells = dict(Program(name, parts, files).solved())
            found |= {cell: bounds[0] for cell, bounds in cells.items() if bounds[0] == bounds[1]}
            hidden += len(cells)
    return found, hidden


class Program:
    def __init__(self, name, parts, files):
        study = files["study"]
        titles = study["design"].get("titles") or {
            each: each for each in (*study["outcomes"], *study["design"]["covariates"])
        }
        columns = {title.lower(): column for column, title in titles.items()}
        # The tables call a column by its title and its unit, and the metrics by its name.
        self.heading, self.name = name, columns.get(name.partition(", ")[0].lower(), name)
        self.parts = {columns.get(part.lower(), part): table for part, table in parts.items()}
        self.files, self.titles = files, titles
        self.studies = {
            outcome: files["outcomes"][outcome][facts["timelines"]]
            for outcome, facts in files["study"]["outcomes"].items()
        }
        rows = pd.concat([table[table["Characteristic"] == name] for table in parts.values()])["Summary"]
        levels = [each.removesuffix(", n (%)") for each in rows.unique() if each.endswith(", n (%)")] or ["known"]
        axes = {"level": [*levels, MISSING], "site": sorted(files["study"]["site_labels"])}
        for outcome, facts in files["study"]["outcomes"].items():
            is_binary = facts["settings"]["kind"] == "binary"
            groups = self.answers(outcome) if is_binary else list(facts["totals"] or ["analysed"])
            axes[outcome] = [*groups, OUT, *["censored earlier"] * (facts["settings"]["kind"] == "time_to_event")]
        self.atoms, self.facts, self.hidden = pd.DataFrame(product(*axes.values()), columns=list(axes)), [], {}
        self.read_tables()
        self.read_studies()
        self.read_fairness()

    def answers(self, outcome):
        return [f"with {self.titles[outcome]}", f"without {self.titles[outcome]}"]

    def holds(self, chosen, low, high=None):
        self.facts.append((np.asarray(chosen, float), low, low if high is None else high))

    def column(self, part, title):
        if title == "All cases":
            return np.ones(len(self.atoms), bool)
        if title == "Smaller sites":
            return ~self.atoms["site"].isin([name for name, _ in headings(self.parts[part]).values()])
        return self.atoms[part].str.lower().isin(title.lower().split(", or "))

    def read_tables(self):
        for part, table in self.parts.items():
            counts = table[(table["Characteristic"] == self.heading) & table["Summary"].str.contains(", n")]
            counts = counts[counts.iloc[:, 2] != "0"]
            shows_some = (counts.iloc[:, 3:] != "*").any(axis=None) or counts.shape[1] == 3
            for heading, (title, size) in headings(table).items():
                self.holds(column := self.column(part, title), int(size.replace(",", "")))
                for row in table[table["Characteristic"] == self.heading].to_dict("records"):
                    if counted := re.fullmatch(r"(.*), n(?: \(%\))?", row["Summary"]):
                        cell = column & (self.atoms["level"] == counted[1])
                        if row[heading] == "*":
                            self.hidden[self.name, part, title, counted[1]] = cell
                            self.holds(cell, int(shows_some), np.inf)
                        else:
                            self.holds(cell, int(row[heading].split()[0].replace(",", "")))

    def read_studies(self):
        atoms = self.atoms
        for outcome, study in self.studies.items():
            analysed, is_yes = atoms[outcome] != OUT, atoms[outcome] == self.answers(outcome)[0]
            for site, flow in study.get("sites", {}).items():
                self.holds(analysed & (atoms["site"] == site), flow["studied"])
            for group, size in (self.files["study"]["outcomes"][outcome]["totals"] or {}).items():
                self.holds(atoms[outcome] == group, size)
            if is_yes.any() and study.get("outcome_mean") is not None:
                self.holds(is_yes, round(study["outcome_mean"] * study["cases"]))
            source = self.files["study"]["outcomes"][outcome]["timelines"]
            told = json.dumps([study, self.files["associations"][outcome][source]])
            if is_yes.any() and (rarer := re.search(r"rarer outcome has (\d+)|has \d+ cases \((\d+) event", told)):
                count = int(rarer[1] or rarer[2])
                self.facts.append((np.asarray(is_yes, float), *self.either(count, study["cases"] - count, is_yes)))
            if self.name == outcome and is_yes.any():
                for level, own in (("yes", is_yes), ("no", analysed & ~is_yes), (MISSING, ~analysed)):
                    self.holds((atoms["level"] == level) & ~own, 0)
            lacks = analysed & (atoms["level"] == MISSING)
            if self.name in self.files["study"]["design"]["covariates"] and type(study.get("imputed")) is int:
                is_alone = len(self.files["study"]["design"]["covariates"]) == 1
                self.holds(lacks, study["imputed"] * is_alone, study["imputed"])
            for each in self.files["study"]["outcomes"][outcome].get("model", {}).get("inputs", ()):
                level = each["meaning"].removeprefix(f"{self.titles.get(self.name)}: ")
                if level in set(atoms["level"]) and 0 < each["mean"] < 1:
                    share = (analysed & (atoms["level"] == level)) - each["mean"] * (analysed & ~lacks)
                    self.holds(share, -0.1, 0.1)

    def either(self, one, other, chosen):
        """The smaller of two counts if it fits the rest, since the text does not say which outcome is the rarer."""
        self.holds(chosen, one)
        fits = self.least(np.zeros(len(self.atoms))) is not None
        self.facts.pop()
        return (one, one) if fits else (other, other)

    def read_fairness(self):
        models = self.files.get("fairness", {}).get("attributes", {}).get(self.name, {}).get("outcomes", {})
        for outcome, summary in models.items():
            among = dict(zip(("true_positive_rate", "false_positive_rate"), self.answers(outcome), strict=True))
            for measure, figures in summary["measures"].items():
                chosen = self.atoms[outcome] == among[measure] if measure in among else self.atoms[outcome] != OUT
                for group, own in figures["groups"].items():
                    if own["cases"] is not None and group in set(self.atoms["level"]):
                        self.holds(chosen & (self.atoms["level"] == group), own["cases"])

    def least(self, weights):
        constraint = LinearConstraint(*map(np.array, zip(*self.facts, strict=True)))
        return milp(weights, constraints=constraint, integrality=np.ones(len(weights))).fun

    def solved(self):
        for cell, chosen in self.hidden.items():
            weights = np.asarray(chosen, float)
            yield cell, (round(self.least(weights)), -round(self.least(-weights)))
