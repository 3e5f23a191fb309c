"""How predictions of an outcome are judged: the measures, the pairs of cases that rank them, and the curves."""
