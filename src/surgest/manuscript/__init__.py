"""The manuscript pack. `facts` sums a workspace up in reports/metrics, and `pack` reads nothing but that folder."""
