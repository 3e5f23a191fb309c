"""Reading and writing what the stages keep under data/."""
